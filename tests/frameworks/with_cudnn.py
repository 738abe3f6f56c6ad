"""Runs PyTorch's attention through cuDNN, forward and backward. Prints a sum and the seconds."""

import time

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

torch.manual_seed(0)
inputs = [
    torch.randn(3, 2, 8, 512, width, device="cuda", dtype=torch.float16, requires_grad=True)
    for width in (64, 128)
]
torch.cuda.synchronize()
start = time.perf_counter()
total = 0
with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
    for each in inputs:
        mixed = scaled_dot_product_attention(*each, is_causal=True)
        mixed.sum().backward()
        total += mixed.float().abs().mean().item() + each.grad.float().abs().mean().item()
print(f"{total:.3f} {time.perf_counter() - start}")
