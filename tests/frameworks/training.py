"""Times one compiled training step."""

import time

import torch


def step_time(model, step, batch, mode=None):
    """Prints the loss, the norm of the gradients, and the seconds."""
    step(batch).backward()
    model.zero_grad()
    start = time.perf_counter()
    loss = torch.compile(step, mode=mode)(batch)
    loss.backward()
    loss = loss.item()
    seconds = time.perf_counter() - start
    norm = torch.nn.utils.get_total_norm([each.grad for each in model.parameters()])
    print(f"{loss:.4f} {norm.item():.4f} {seconds}")
