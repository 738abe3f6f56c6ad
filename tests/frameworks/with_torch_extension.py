"""Builds a PyTorch extension in PyTorch's own cache folder, checks it, and prints the seconds."""

import time

import torch
from torch.utils.cpp_extension import load_inline

SOURCE = """
__global__ void triple(float *p) { p[threadIdx.x] *= 3; }
void run(torch::Tensor x) { triple<<<1, x.numel()>>>(x.data_ptr<float>()); }
"""

values = torch.arange(8.0, device="cuda")
start = time.perf_counter()
module = load_inline("sample", "void run(torch::Tensor x);", SOURCE, functions=["run"])
module.run(values)
assert values.tolist() == [3.0 * i for i in range(8)]
print(time.perf_counter() - start)
