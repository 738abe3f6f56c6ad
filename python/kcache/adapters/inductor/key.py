"""Makes the key of a graph: PyTorch's own key, and all that it leaves out."""

from __future__ import annotations

import functools
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from typing import Any

import torch
import torch.backends.opt_einsum
from torch.utils._pytree import tree_leaves

from ..hook_library import Bypass, file_id
from ..keys import Key, digest, processor_digest
from . import AUTOGRAD, GRAPH, foreign

PROCESSOR = "processor="
_UNCOUNTED_CHANGE = re.compile("data|set_|resize|version|inference_mode|(batch|instance)_norm")
_DISTRIBUTED = re.compile(r"c10d|dtensor|symm_mem|^fsdp\.|^torch\.distributed\b")
# These global settings of torch._C choose kernels or layouts. A release may lack some.
_SETTINGS = (
    "_get_cudnn_benchmark",
    "_get_cudnn_deterministic",
    "_get_cudnn_enabled",
    "_get_mkldnn_enabled",
    "_get_cublas_allow_fp16_accumulation",
    "_get_default_device",
    "get_default_dtype",
)
_AUTOGRAD_SETTINGS = (
    "_get_cudnn_sdp_enabled",
    "_get_flash_sdp_enabled",
    "_get_math_sdp_enabled",
    "_get_mem_efficient_sdp_enabled",
    "_get_math_sdp_allow_fp16_bf16_reduction",
    "_get_sdp_priority_order",
    "is_anomaly_enabled",
    "is_inference_mode_enabled",
)


def version() -> str:
    python = ".".join(map(str, sys.version_info[:2]))
    return f"PyTorch {torch.__version__} ({torch.version.git_version:.12}), Python {python}"


@functools.cache
def processor() -> str:
    """Inductor writes code for the vector instructions that this processor has."""
    level = torch.backends.cpu.get_cpu_capability()
    return f"{PROCESSOR}{level}, with features {processor_digest()}"


def _modules(graph: Any) -> list[Any]:
    return [each for each in graph.modules() if isinstance(each, torch.fx.GraphModule)]


def _nodes(graph: Any) -> list[Any]:
    return [node for module in _modules(graph) for node in module.graph.nodes]


def _values(node: Any) -> list[Any]:
    return list(tree_leaves(node.meta.get("val", node.meta.get("example_value"))))


def _tensors(node: Any) -> list[Any]:
    return [value for value in _values(node) if isinstance(value, torch.Tensor)]


def _describe(tensors: list[Any]) -> str:
    return " ".join(
        f"{each.dtype}{list(each.shape)}{each.stride() if each.layout == torch.strided else ''}"
        for each in tensors
    ).replace("torch.", "")


def _ranges_describe(inputs: list[Any]) -> str:
    """A hit's guards hold the range of each dynamic size, which `mark_dynamic` may have set."""
    sizes = [size for each in inputs for size in getattr(each, "shape", [each])]
    symbols = [size.node for size in sizes if isinstance(size, torch.SymInt)]
    return " ".join(str(each.shape_env.bound_sympy(each.expr)) for each in symbols)


def _inner_tensors(tensor: Any) -> list[Any]:
    names = tensor.__tensor_flatten__()[0] if hasattr(tensor, "__tensor_flatten__") else ()
    return [getattr(tensor, name) for name in names]


def _storages(values: Iterable[Any]) -> Iterator[Any]:
    """Yields the plain tensors that hold the data of these values."""
    for each in values:
        if isinstance(each, torch.Tensor) and each.layout == torch.strided:
            yield from _storages(inner) if (inner := _inner_tensors(each)) else [each]


def _may_change_inputs(graph: Any) -> bool:
    """Dynamo has run the graph on its examples, which count most of the changes to them."""
    nodes = _nodes(graph)
    inputs = [each for node in nodes if node.op == "placeholder" for each in _values(node)]
    return any(_UNCOUNTED_CHANGE.search(str(node.target)) for node in nodes if node.args) or any(
        each.is_inference() or each._version for each in _storages(inputs)
    )


def _sharing_describe(graph: Any, inputs: Iterable[Any]) -> str:
    """AOTAutograd merges inputs that share memory, if the graph changes one of them."""
    storages: dict[int, list[str]] = {}
    objects: dict[int, int] = {}
    may_merge = _may_change_inputs(graph)
    for place, tensor in enumerate(_storages(inputs)):
        base = tensor if tensor._base is None else tensor._base
        same = [objects.setdefault(id(each), len(objects)) for each in (tensor, base)]
        layout = f"at {tensor.storage_offset()} of {_describe([base])}" if may_merge else ""
        users = storages.setdefault(tensor.untyped_storage()._cdata, [])
        users.append(f"{place} {same} {layout}")
    return str([users for users in storages.values() if len(users) > 1])


def _is_distributed(node: Any) -> bool:
    names = [str(node.target), getattr(node.target, "__module__", None) or ""]
    names += [type(value).__module__ for value in _values(node)]
    return any(map(_DISTRIBUTED.search, names))


def _is_in_job() -> bool:
    return bool(torch.distributed.is_available() and torch.distributed.is_initialized())


def _rank_facts(nodes: list[Any]) -> list[str]:
    """Both layers may build this process's rank into a graph that works across ranks."""
    distributed = torch.distributed
    if not _is_in_job() or not any(map(_is_distributed, nodes)):
        return []
    groups = distributed.distributed_c10d._world.pg_group_ranks
    members = [(group.group_name, list(ranks)) for group, ranks in groups.items()]
    return [f"rank={distributed.get_rank()}", f"groups={digest(str(sorted(members)))}"]


def _custom_operators(node: Any) -> list[Any]:
    """An operator that changes its arguments is itself an argument of the node."""
    return [each for each in (node.target, *node.args[:1]) if foreign.operator_name(each)]


def _gpu_facts(index: int) -> tuple[str, list[str]]:
    """The graph's value holds Triton's cubins, so all that decides those decides the graph."""
    from triton.backends.compiler import GPUTarget
    from triton.compiler.compiler import make_backend

    from ..triton.key import key_make, surroundings_check

    # Inductor points Triton at other files before its first compile.
    tasks = sys.modules.get("torch._inductor.runtime.compile_tasks")
    for name in ("_set_triton_ptxas_path", "_set_triton_libdevice_path"):
        getattr(tasks, name, lambda: None)()
    surroundings_check()
    gpu = torch.cuda.get_device_properties(index)
    backend = make_backend(GPUTarget("cuda", gpu.major * 10 + gpu.minor, 32))
    triton = key_make(backend, backend.parse_options({}), {}, "")
    facts = [f"gpu={gpu.name} ({gpu.multi_processor_count})", f"triton={triton.version}"]
    return triton.arch, [*facts, *triton.options]


def _processor_facts() -> list[str]:
    names = torch._inductor.config.cpp.cxx
    names = names if isinstance(names, (list, tuple)) else [names]
    compiler = next(filter(None, map(shutil.which, filter(None, names))), None)
    return [
        processor(),
        f"threads={torch.get_num_threads()}",
        f"cxx={compiler and file_id(compiler)}",
    ]


def _settings_read(names: tuple[str, ...]) -> Iterator[str]:
    """Yields the settings of torch._C, and those of Inductor that differ from their defaults."""
    yield from (
        f"{name.removeprefix('_').removeprefix('get_')}={getattr(torch._C, name)()}"
        for name in names
        if hasattr(torch._C, name)
    )
    config = torch._inductor.config
    for name, value in config.save_config_portable().items():
        if isinstance(value, (bool, int, str)) and value != config._config[name].default:
            yield f"{name}={value!r:.100}"


def name_make(phase: str) -> str:
    """Names the graph after its function, but not after the line where Dynamo resumed that."""
    functions = getattr(torch._guards.TracingContext.try_get(), "traced_code", None)
    name = functions[0].co_name if functions else "graph"
    return re.sub(r"^torch_dynamo_resume_in_|_at_\d+$", "", name) + phase


def _key_make(tool: str, graph: Any, name: str, own_key: str, facts: list[str]) -> Key:
    nodes = _nodes(graph)
    if any(getattr(node.target, "__name__", "").startswith("triton_kernel_wrap") for node in nodes):
        raise Bypass(
            "function",
            "the graph has a Triton kernel of the program's, whose globals PyTorch's key omits",
        )
    operators = {
        foreign.operator_name(each) or "" for node in nodes for each in _custom_operators(node)
    }
    foreign.inductor_check(operators, tool == AUTOGRAD)
    passes = [*foreign.passes_read(torch._inductor.config, tool == AUTOGRAD)]
    if tool == AUTOGRAD:
        passes += foreign.passes_read(torch._functorch.config, True)
    if passes:  # A pass may wait for other ranks, and then none of them may hit.
        passes.append(f"distributed={_is_in_job()}")

    arch = None
    devices = {tensor.device for node in nodes for tensor in _tensors(node)}
    for device in sorted(devices - {torch.device("meta")}, key=str):
        if device.type == "cpu":
            facts += _processor_facts()
        elif device.type == "cuda" and not torch.version.hip:
            arch, more = _gpu_facts(device.index)
            facts += more
        else:
            raise Bypass("toolchain", f"kcache does not know the device {device}")
    values = [each for node in graph.graph.find_nodes(op="placeholder") for each in _values(node)]
    inputs = _describe([each for each in values if isinstance(each, torch.Tensor)])
    if ranges := _ranges_describe(values):
        facts.append(f"ranges={digest(ranges)}")
    if foreign.fallbacks:
        facts.append(f"fallbacks={digest(str(sorted(foreign.fallbacks)))}")
    facts += [f"inputs={digest(inputs)}", *_rank_facts(nodes), *passes, f"key={own_key}"]
    return Key(tool, digest(graph.code), version(), name, arch, list(dict.fromkeys(facts)))


def graph_key_make(graph: Any, own_key: str, is_backward: bool) -> Key:
    """A custom operator is called by name, so only its schema and its results' shapes count."""
    facts = [*_settings_read(_SETTINGS)]
    calls = [
        f"{each._schema} {each.tags} {_describe(_tensors(node))}"
        for node in _nodes(graph)
        for each in _custom_operators(node)
    ]
    if calls:
        facts.append(f"custom_operators={digest(str(calls))}")
    return _key_make(
        GRAPH, graph, name_make(".backward" if is_backward else ".forward"), own_key, facts
    )


def _class_check(tensor: Any) -> None:
    if part := foreign.foreign_part(type(tensor)):
        raise Bypass("function", f"PyTorch's key omits the code of the tensor class {part}")
    for inner in _inner_tensors(tensor):
        _class_check(inner)


def _node_check(module: Any, node: Any) -> Iterator[str]:
    """AOTAutograd traces into whatever a node calls. PyTorch's key has only the callee's name."""
    for operator in _custom_operators(node):
        raise Bypass("function", f"PyTorch's key omits the code of the operator {operator}")
    if node.op == "call_module" and module.get_submodule(node.target) not in _modules(module):
        raise Bypass("function", f"PyTorch's key omits the code of the module {node.target}")
    for tensor in _tensors(node):
        _class_check(tensor)
    if node.op != "call_function":
        return
    part = foreign.foreign_part(node.target) or foreign.native_part(node.target)
    if part and part.startswith("einops."):
        yield f"einops={sys.modules['einops'].__version__}"
    elif part and part not in torch._inductor.config.unsafe_marked_cacheable_functions:
        raise Bypass("function", f"PyTorch's key omits the code of {part}")


def autograd_key_make(graph: Any, inputs: Any, own_key: str, aot_config: Any) -> Key:
    facts = [*_settings_read(_SETTINGS + _AUTOGRAD_SETTINGS)]
    facts.append(f"sharing={digest(_sharing_describe(graph, inputs))}")
    methods = set()
    for module in _modules(graph):
        foreign.table_check(module.meta or {}, "annotation")
        for node in module.graph.nodes:
            facts += _node_check(module, node)
            if node.op == "call_method":
                methods.add(node.target)
    facts.append(f"aliases={digest(str(foreign.operators_check(methods)))}")
    foreign.table_check(aot_config.decompositions or {}, "decomposition")
    compilers = {
        name: getattr(each, "compiler_fn", each) for name, each in vars(aot_config).items()
    }
    foreign.table_check(compilers, "function")

    own = [
        f"{target} {foreign.own_name(function)}"
        for target, function in (aot_config.decompositions or {}).items()
        if not foreign.operator_name(target)
    ]
    facts.append(f"decompositions={digest(str(sorted(own)))}")
    einsum = torch.backends.opt_einsum
    facts.append(f"opt_einsum={einsum.is_available() and einsum.enabled and einsum.strategy}")
    for device in ("cpu", "cuda"):  # The type counts even now, because the graph may turn it on.
        state = "on" if torch.is_autocast_enabled(device) else "off"
        facts.append(f"autocast_{device}={state}, {torch.get_autocast_dtype(device)}")
    return _key_make(AUTOGRAD, graph, name_make(""), own_key, facts)
