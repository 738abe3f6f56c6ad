"""Triton kernels, and a way to compile them with no GPU."""

import hashlib
import types

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.language.extra import libdevice

# Triton's own key notices neither of these globals.
cfg = types.ModuleType("cfg")
cfg.SCALE = tl.constexpr(2.0)
DTYPE = tl.float32


@triton.jit
def scale(x, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = libdevice.erf(tl.load(x + i, i < n)).to(DTYPE)
    tl.store(x + i, values * cfg.SCALE + tl.sum(values), i < n)


@triton.jit
def matmul(a, b, c, m, n, k, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    columns = tl.program_id(1) * BN + tl.arange(0, BN)
    total = tl.zeros((BM, BN), tl.float32)
    for start in range(0, k, BK):
        depth = start + tl.arange(0, BK)
        left = tl.load(a + rows[:, None] * k + depth[None, :], rows[:, None] < m)
        right = tl.load(b + depth[:, None] * n + columns[None, :], columns[None, :] < n)
        total = tl.dot(left, right, total)
    inside = (rows[:, None] < m) & (columns[None, :] < n)
    tl.store(c + rows[:, None] * n + columns[None, :], total.to(tl.float16), inside)


def target(arch=90):
    return GPUTarget("cuda", arch, 32)


def build(block=128, arch=90, **options):
    signature = {"x": "*fp32", "n": "i32", "BLOCK": "constexpr"}
    source = triton.compiler.ASTSource(scale, signature, {"BLOCK": block})
    return triton.compile(source, target(arch), options)


def digest(kernel):
    """Returns a hash of the kernel's machine code, without its line information."""
    code = kernel.asm["ptx"].split(".file")[0]
    return hashlib.sha256(code.encode()).hexdigest()
