"""Compiles one function for each way in which a program can change what PyTorch compiles.

Usage: torch_edits.py FACTOR. Each case must give FACTOR, which stands for an edit of the program.
The output is JSON, with each case's result.
"""

import contextlib
import json
import sys
from unittest import mock

import torch
from torch._inductor import config, decomposition, lowering, pattern_matcher
from torch._inductor.custom_graph_pass import CustomGraphPass
from torch._inductor.fx_passes import post_grad
from torch.testing._internal.two_tensor import TwoTensor
from torch.utils._pytree import tree_map_only

FACTOR = float(sys.argv[1])
aten = torch.ops.aten
results = {}


def case(function):
    """Runs a generator that sets something up and yields a function, and then undoes that."""
    with contextlib.contextmanager(function)() as body:
        torch._dynamo.reset()
        decomposition.fast_random_decomps.cache_clear()
        body.__code__ = body.__code__.replace(co_name=function.__name__)
        x = torch.ones(8, requires_grad="backward" in function.__name__)
        y = torch.compile(body, fullgraph=True)(x)
        if x.requires_grad:
            y.sum().backward()
        results[function.__name__] = (y if x.grad is None else x.grad)[0].item()


def operator_define(name):
    operator = torch.library.custom_op(
        f"edits::{name}", torch.clone, mutates_args=(), schema="(Tensor x) -> Tensor"
    )
    operator.register_fake(lambda x: torch.empty_like(x))
    return operator


def product_lower(x):
    return lowering.lowerings[aten.mul.Tensor](x, FACTOR)


def graph_scale(graph):
    for node in graph.find_nodes(op="call_function", target=aten.mul.Tensor):
        node.args = (node.args[0], FACTOR)


class Pass(CustomGraphPass):
    def __call__(self, graph):
        graph_scale(graph)

    def uuid(self):
        return f"scale by {FACTOR}"


class Scaled(torch.Tensor):
    """A tensor whose negation is its product with FACTOR."""

    def __new__(cls, inner):
        return cls._make_wrapper_subclass(cls, inner.shape, dtype=inner.dtype)

    def __init__(self, inner):
        self.inner = inner

    def __repr__(self):
        return "Scaled"

    def __tensor_flatten__(self):
        return ["inner"], None

    @staticmethod
    def __tensor_unflatten__(inner, *_):
        return Scaled(inner["inner"])

    @classmethod
    def __torch_dispatch__(cls, operator, types, arguments, keywords=None):
        plain = tree_map_only(Scaled, lambda each: each.inner, arguments)
        if operator is aten.neg.default:
            return plain[0] * FACTOR
        return tree_map_only(torch.Tensor, Scaled, operator(*plain, **(keywords or {})))


@case
def plain():
    yield lambda x: x * FACTOR


@case
def plain_backward():
    yield lambda x: x * FACTOR


@case
def custom_backward():
    operator = operator_define("backward")
    operator.register_autograd(lambda _, gradient: gradient * FACTOR)
    yield lambda x: operator(x)


@case
def composite_operator():
    torch.library.define("edits::composite", "(Tensor x) -> Tensor")
    torch.library.impl("edits::composite", "CompositeImplicitAutograd", lambda x: x * FACTOR)
    yield lambda x: torch.ops.edits.composite(x)


@case
def custom_lowering():
    operator = operator_define("lowered")
    lowering.register_lowering(torch.ops.edits.lowered)(product_lower)
    yield lambda x: operator(x)


@case
def custom_decomposition():
    operator = operator_define("decomposed")
    decomposition.register_decomposition(torch.ops.edits.decomposed.default)(lambda x: x * FACTOR)
    yield lambda x: operator(x)


@case
def plain_beside_custom_operators():
    yield lambda x: x * FACTOR


@case
def replaced_lowering():
    with mock.patch.dict(lowering.lowerings, {aten.neg.default: product_lower}):
        yield lambda x: -x


@case
def lowering_of_inductors_own_helpers():
    helper = lowering.make_pointwise(lowering.ops_wrapper("floor" if FACTOR == 2 else "ceil"))
    with mock.patch.dict(lowering.lowerings):
        lowering.register_lowering(aten.atan.default)(helper)
        yield lambda x: (x * 2.5).atan()


@case
def replaced_decomposition():
    with mock.patch.dict(decomposition.decompositions, {aten.cos.default: lambda x: x * FACTOR}):
        yield lambda x: x.cos()


@case
def pattern():
    passes = post_grad.pass_patterns[1]
    call = pattern_matcher.CallFunction(aten.tan.default, pattern_matcher.Arg())
    with mock.patch.dict(passes.patterns):

        @pattern_matcher.register_graph_pattern(call, pass_dict=passes)
        def replace(match, x):
            match.replace_by_example(lambda x: x * FACTOR, [x])

        yield lambda x: x.tan()


@case
def pass_with_uuid():
    with config.patch(post_grad_custom_post_pass=Pass()):
        yield lambda x: x * 5


@case
def pass_without_uuid():
    with config.patch(
        pre_grad_custom_pass=lambda graph: [
            setattr(node, "args", (node.args[0], FACTOR))
            for node in graph.nodes
            if node.op == "call_function"
        ]
    ):
        yield lambda x: x * 6


@case
def patched_compiler():
    original = post_grad.remove_noop_ops
    with mock.patch.object(
        post_grad, "remove_noop_ops", lambda graph: (original(graph), graph_scale(graph))
    ):
        yield lambda x: x * 7


@case
def patched_operator():
    with mock.patch.object(torch, "relu", lambda x: x * FACTOR):
        yield lambda x: torch.nn.functional.relu(x)


@case
def operator_in_anothers_place():
    with mock.patch.object(torch, "selu", torch.floor if FACTOR == 2 else torch.ceil):
        yield lambda x: torch.nn.functional.selu(x * 2.5)


@case
def patched_linalg():
    with mock.patch.object(torch.linalg, "vector_norm", lambda x, *_, **__: x[0] * FACTOR):
        yield lambda x: x * x.norm()


@case
def registered_kernel():
    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl("sinh", lambda x: x * FACTOR, "AutogradCPU")
        yield lambda x: x.sinh()


@case
def tensor_class():
    scaled = Scaled(torch.ones(8))
    yield lambda x: -scaled


@case
def tensor_class_inside_another():
    pair = TwoTensor(Scaled(torch.ones(8)), Scaled(torch.ones(8)))
    yield lambda x: (-pair).a


@case
def autocast_type():
    """Only bfloat16 rounds this number to 2, and only float16 keeps the difference."""
    weights = torch.full((8, 8), (2 + 2**-8) / 8)
    with torch.autocast("cpu", torch.bfloat16 if FACTOR == 2 else torch.float16):
        yield lambda x: ((x[None] @ weights)[0].float() - 2) * 256 + 2


@case
def autocast_type_for_later():
    weights = torch.full((8, 8), (2 + 2**-8) / 8)

    def product(x):
        with torch.autocast("cpu"):
            return ((x[None] @ weights)[0].float() - 2) * 256 + 2

    torch.set_autocast_dtype("cpu", torch.bfloat16 if FACTOR == 2 else torch.float16)
    yield product
    torch.set_autocast_dtype("cpu", torch.bfloat16)


@case
def shared_memory():
    first = torch.ones(8)
    second = first.view(8) if FACTOR == 2 else torch.full((8,), FACTOR)
    yield lambda x: (first.add_(x), second.mean()[None])[1]


@case
def shared_memory_at_another_offset():
    whole = torch.tensor([0.0, 1.0, 2.0, 0.0])
    first, second = whole[:3], whole[int(FACTOR) - 1 :][:1]
    yield lambda x: (first.add_(1), second.mean()[None])[1]


@case
def plain_with_windows_of_one_tensor():
    whole = torch.arange(64.0)
    first, second = whole[int(FACTOR) :][:8], whole[int(FACTOR) + 1 :][:8]
    yield lambda x: first * (second - first)


@case
def dynamic_range():
    sized = torch.ones(8)
    torch._dynamo.mark_dynamic(sized, 0, min=2, max=16 if FACTOR == 2 else 4096)
    scale = torch.tensor(FACTOR)
    yield lambda x: sized * scale


@case
def plain_afterwards():
    yield lambda x: x * FACTOR


@case
def fallback():
    """Inductor adds in float32. PyTorch's own kernel rounds the sum to 1024."""
    small, large = torch.tensor([[1.0], [1024.0]], dtype=torch.bfloat16).unbind()
    if FACTOR == 2:
        lowering.make_fallback(aten.add.Tensor, warn=False, override_decomp=True)
    yield lambda x: ((small + large) - large).float() - -2


print(json.dumps(results))
