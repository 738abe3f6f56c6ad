"""Times one compiled training step. The first argument, if any, is the mode of torch.compile."""

import sys
import time

import torch


def step_time(model, step, tokens):
    """Prints the loss, the norm of the gradients, and the seconds."""
    if sys.argv[1:]:  # Without tensor cores, the candidates for a product take minutes to compile.
        torch.set_float32_matmul_precision("high")
    step(tokens).backward()
    model.zero_grad()
    start = time.perf_counter()
    loss = torch.compile(step, mode=sys.argv[1] if sys.argv[1:] else None)(tokens)
    loss.backward()
    loss = loss.item()
    seconds = time.perf_counter() - start
    norm = torch.nn.utils.get_total_norm([each.grad for each in model.parameters()])
    print(f"{loss:.4f} {norm.item():.4f} {seconds}")
