"""One of two JAX processes that share a GPU, and a product that spans them both.

Usage: jax_ranks.py ADDRESS RANK
"""

import sys

import jax
import numpy

jax.distributed.initialize(
    sys.argv[1], 2, int(sys.argv[2]), local_device_ids=[0], coordinator_bind_address=sys.argv[1]
)
mesh = jax.sharding.Mesh(jax.devices(), "all")
rows = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec("all"))
ones = numpy.ones((512, 256), numpy.float16)
x = jax.make_array_from_callback(ones.shape, rows, lambda part: ones[part])


def product(x):
    return x @ ones[:256]


print(numpy.asarray(jax.jit(product, out_shardings=rows)(x).addressable_data(0))[0, 0])
