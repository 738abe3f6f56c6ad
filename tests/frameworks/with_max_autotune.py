"""Compiles one training step of a transformer's layer with `max-autotune`.

All of its products have one size, because each further size takes most of a minute to tune.
"""

import torch
from torch import nn
from torch.nn import functional
from training import step_time

WIDTH, HEADS = 256, 4


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.products = nn.ModuleList(nn.Linear(WIDTH, WIDTH, bias=False) for _ in range(6))

    def forward(self, x):
        *projections, merge, up, down = self.products
        q, k, v = (each(x).view(1, WIDTH, HEADS, -1).transpose(1, 2) for each in projections)
        mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + merge(mixed.transpose(1, 2).reshape(WIDTH, WIDTH))
        return x + down(functional.gelu(up(x)))


torch.manual_seed(0)
model = Layer().cuda().half()
step_time(
    model,
    lambda x: model(x).float().square().mean(),
    torch.randn(WIDTH, WIDTH).cuda().half(),
    "max-autotune",
)
