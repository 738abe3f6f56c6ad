"""Compile CUDA source once, then load and launch it from the cache.

module = kcache.compile(path="saxpy.cu").load()
module.kernel("saxpy").launch(blocks, 256, 2.0, x, y, x.size)
"""

from ._artifact import Artifact, Resources
from ._client import (
    Client,
    Request,
    compile,
    compile_many,
    fetch,
    fetch_many,
    get,
    import_,
    link,
    memoize,
    prefetch,
    put,
)
from ._errors import CompileError, DriverError, Error, NotCachedError, NotFoundError
from ._module import Kernel, Module

__all__ = [
    "Artifact",
    "Client",
    "CompileError",
    "DriverError",
    "Error",
    "Kernel",
    "Module",
    "NotCachedError",
    "NotFoundError",
    "Request",
    "Resources",
    "compile",
    "compile_many",
    "fetch",
    "fetch_many",
    "get",
    "import_",
    "link",
    "memoize",
    "prefetch",
    "put",
]
