"""Runs 24 variants of a Triton matrix product, and checks the result. Prints the seconds.

With the argument "tune", Triton's tuner times them, and runs the fastest.
"""

import itertools
import sys
import time

import torch
import triton
from triton_kernels import matmul

SIZE = 1024
shapes = itertools.product((64, 128), (64, 128, 256), (32, 64), (4, 8))
configs = [triton.Config(dict(BM=m, BN=n, BK=k), num_warps=warps) for m, n, k, warps in shapes]
a, b = (torch.randn(SIZE, SIZE, device="cuda", dtype=torch.float16) for _ in range(2))
c, expected = torch.empty_like(a), a @ b


def run_once(call, quantiles):
    """Stands in for the tuner's timing loop, which would add 0.1 s of GPU time to each variant."""
    c.zero_()
    call()
    assert (c - expected).abs().max().item() < 0.5
    return [1.0] * len(quantiles)


def grid(meta):
    return SIZE // meta["BM"], SIZE // meta["BN"]


assert (c.zero_() - expected).abs().max().item() > 1
start = time.perf_counter()
measure = None if sys.argv[1:] == ["tune"] else run_once
triton.autotune(configs, key=[], do_bench=measure)(matmul)[grid](a, b, c, SIZE, SIZE, SIZE)
assert (c - expected).abs().max().item() < 0.5
print(time.perf_counter() - start)
