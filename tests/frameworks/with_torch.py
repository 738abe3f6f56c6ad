"""A PyTorch script whose operations are compiled by its jiterator. It knows nothing of kcache."""

import torch
from torch.cuda.jiterator import _create_jit_fn

x = torch.linspace(0.5, 4, 8, device="cuda")
custom = _create_jit_fn("template <typename T> T mix(T a, T b) { return a * b + 1; }")
for result in (torch.special.i0e(x), torch.lgamma(x), torch.special.zeta(x + 1, x), custom(x, x)):
    print(result.tolist())
