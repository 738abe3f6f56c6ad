"""Builds a PyTorch extension in the folder that is its argument, and checks the extension."""

import sys

import torch
from torch.utils.cpp_extension import load_inline

SOURCE = """
__global__ void triple(float *p) { p[threadIdx.x] *= 3; }
void run(torch::Tensor x) { triple<<<1, x.numel()>>>(x.data_ptr<float>()); }
"""

module = load_inline(
    "sample", "void run(torch::Tensor x);", SOURCE, functions=["run"], build_directory=sys.argv[1]
)
values = torch.arange(8.0, device="cuda")
module.run(values)
assert values.tolist() == [3.0 * i for i in range(8)]
