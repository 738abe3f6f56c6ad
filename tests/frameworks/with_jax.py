"""Takes the gradient of a small model at three sizes. Prints a sum and the seconds."""

import time

import jax
import numpy
from jax import numpy as jnp

WIDTH = 256


def loss(layers, x):
    for project, merge in layers:
        q, k, v = jnp.split(jax.nn.standardize(x) @ project, 3, -1)
        x = x + jax.nn.gelu(jax.nn.softmax(q @ k.T / 16) @ v) @ merge
    return jnp.mean(x**2)


def normal(*shape):
    return jax.device_put((random.normal(size=shape) / 16).astype(numpy.float32))


random = numpy.random.default_rng(0)
layers = [(normal(WIDTH, 3 * WIDTH), normal(WIDTH, WIDTH)) for _ in range(2)]
inputs = jax.block_until_ready([normal(length, WIDTH) for length in (64, 128, 256)])
start = time.perf_counter()
gradient = jax.jit(jax.grad(loss))
total = sum(float(jnp.abs(gradient(layers, x)[0][0]).sum()) for x in inputs)
print(f"{total:.3g} {time.perf_counter() - start}")
