"""Runs torch.compile's features on a GPU, and checks each against PyTorch's eager results.

Usage: torch_features.py FACTOR. FACTOR stands for an edit of the program's own Triton kernel.
"""

import sys

import torch
import triton
import triton.language as tl

FACTOR = tl.constexpr(float(sys.argv[1]))


@triton.jit
def scale(x, y, BLOCK: tl.constexpr):
    tl.store(y + tl.arange(0, BLOCK), tl.load(x + tl.arange(0, BLOCK)) * FACTOR)


def own_kernel(x):
    y = torch.empty_like(x)
    scale[(1,)](x, y, BLOCK=x.numel())
    return y + 1


def dynamic(x):
    return x.softmax(-1).square().sum(0)


def graphed(x):
    return (x @ x.T).relu().sum()


def check(function, shapes, **options):
    compiled = torch.compile(function, **options)
    for shape in shapes:
        x = torch.rand(shape, device="cuda", requires_grad=True)
        results = [compiled(x).clone(), function(x)]
        torch.testing.assert_close(*results)
        torch.testing.assert_close(*(torch.autograd.grad(y.sum(), x) for y in results))


check(dynamic, [(5, 7), (90, 33), (3, 5000)], dynamic=True)
check(graphed, [(16, 32)] * 4, mode="reduce-overhead")
assert torch._inductor.cudagraph_trees.get_manager(0, False).current_node
assert torch.compile(own_kernel)(torch.ones(8, device="cuda"))[0] == FACTOR.value + 1
