"""Borrows a tensor through DLPack, the protocol by which array libraries share memory."""

from __future__ import annotations

import ctypes
from typing import Any, NamedTuple

# The values of DLDeviceType that a kernel can read: the GPU's, pinned and managed memory.
GPU_DEVICES = (2, 3, 13)
_PINNED = 3  # The protocol has no stream for this memory.


class _Tensor(ctypes.Structure):
    """DLTensor, with which a DLManagedTensor starts."""

    _fields_ = [
        ("data", ctypes.c_uint64),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("type_code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    ]


class Borrowed(NamedTuple):
    capsule: object  # The memory is valid while this lives.
    address: int
    shape: list[int]
    strides: list[int]  # In elements. Empty for a dense tensor.
    type_code: int
    bits: int


def borrow(value: Any, stream: int) -> Borrowed:
    """The tensor's library makes `stream` wait until the tensor is ready."""
    on_gpu = value.__dlpack_device__()[0] != _PINNED
    capsule = value.__dlpack__(stream=stream if on_gpu else None)
    signature = ctypes.PYFUNCTYPE(ctypes.POINTER(_Tensor), ctypes.py_object, ctypes.c_char_p)
    tensor = signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor").contents
    shape = tensor.shape[: tensor.ndim]
    strides = tensor.strides[: tensor.ndim] if tensor.strides else []
    address = tensor.data + tensor.byte_offset
    return Borrowed(capsule, address, shape, strides, tensor.type_code, tensor.bits)
