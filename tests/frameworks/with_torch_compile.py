"""Compiles one training step of a two-layer Llama-style model."""

import torch
from torch import nn
from torch.nn import functional
from training import step_time

WIDTH, HEADS, WORDS, LENGTH, BATCH = 512, 8, 4096, 256, 4


def rotate(x):
    half = x.shape[-1] // 2
    speeds = 10000 ** -(torch.arange(half, device=x.device) / half)
    angles = torch.arange(LENGTH, device=x.device)[:, None] * speeds
    first, second = x[..., :half], x[..., half:]
    cos, sin = angles.cos(), angles.sin()
    return torch.cat([first * cos - second * sin, first * sin + second * cos], -1)


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.norms = nn.ModuleList(nn.RMSNorm(WIDTH) for _ in range(2))
        self.project = nn.Linear(WIDTH, 3 * WIDTH, bias=False)
        self.merge = nn.Linear(WIDTH, WIDTH, bias=False)
        self.up = nn.Linear(WIDTH, 6 * WIDTH, bias=False)
        self.down = nn.Linear(3 * WIDTH, WIDTH, bias=False)

    def forward(self, x):
        heads = self.project(self.norms[0](x)).view(BATCH, LENGTH, 3, HEADS, -1)
        q, k, v = heads.permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(rotate(q), rotate(k), v, is_causal=True)
        x = x + self.merge(mixed.transpose(1, 2).flatten(2))
        gate, value = self.up(self.norms[1](x)).chunk(2, -1)
        return x + self.down(functional.silu(gate) * value)


torch.manual_seed(0)
model = nn.Sequential(
    nn.Embedding(WORDS, WIDTH), Layer(), Layer(), nn.RMSNorm(WIDTH), nn.Linear(WIDTH, WORDS)
).cuda()
tokens = torch.randint(WORDS, (BATCH, LENGTH + 1), device="cuda")


def step(tokens):
    return functional.cross_entropy(model(tokens[:, :-1]).flatten(0, 1), tokens[:, 1:].flatten())


step_time(model, step, tokens)
