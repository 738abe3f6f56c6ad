"""Tests launch arguments and streams against the fake driver. test_gpu.py uses a real GPU."""

import ctypes
import os
import struct
import subprocess
import sys
import types
import unittest

import kcache

os.environ["FAKE_GPUS"] = "90"
driver = ctypes.CDLL(os.environ["KCACHE_TEST_BUILD"] + "/tests/fake/libcuda.so.1")
driver.fake_argument.restype = driver.fake_stream.restype = driver.fake_waited.restype = (
    ctypes.c_void_p
)

SOURCE = """
#include <cuda_bf16.h>
#include <cuda_fp16.h>
struct Pair { int a, b; };
template <class T> __global__ void one(T) {}
extern "C" __global__ void plain_int(int) {}
extern "C" __global__ void plain_float(float) {}
extern "C" __global__ void plain_half(__half) {}
__global__ void two(float *, float *) {}
"""
TYPES = [
    "int",
    "unsigned char",
    "double",
    "__half",
    "__nv_bfloat16",
    "bool",
    "Pair",
    "float*",
    "void*",
]
TYPES += ["const unsigned*", "__half*", "__nv_bfloat16*", "double2*", "unsigned char*", "uint4*"]


def array(address=0x1000, **more):
    interface = {"shape": (4, 2), "typestr": "<f4", "data": (address, False), "version": 3, **more}
    return types.SimpleNamespace(__cuda_array_interface__=interface)


class Tensor:
    """A tensor that has only DLPack. Its DLTensor is 48 bytes."""

    def __init__(self, strides=(2, 1), device=2, code=2, bits=32):
        self.device, self.stream = device, None
        self.sizes = (ctypes.c_int64 * 4)(4, 2, *strides)
        sizes = ctypes.addressof(self.sizes)
        self.memory = ctypes.create_string_buffer(
            struct.pack("QiiiBBHQQQ", 0x2000, device, 0, 2, code, bits, 1, sizes, sizes + 16, 8)
        )

    def __dlpack_device__(self):
        return self.device, 0

    def __dlpack__(self, stream=None):
        self.stream = stream
        signature = ctypes.PYFUNCTYPE(ctypes.py_object, *[ctypes.c_void_p] * 3)
        return signature(("PyCapsule_New", ctypes.pythonapi))(self.memory, b"dltensor", None)


class LaunchTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.module = kcache.compile(
            SOURCE, arch="90", names=[f"one<{name}>" for name in TYPES]
        ).load()

    def sent(self, name, value, size):
        driver.fake_capture(ctypes.c_size_t(size))
        self.module.kernel(name).launch(1, (2, 2), value)
        return ctypes.string_at(driver.fake_argument(), size)

    def test_value_is_converted_by_the_parameters_type(self):
        for name, value, expected in [
            ("one<int>", -2, struct.pack("i", -2)),
            ("one<int>", ctypes.c_int64(7), struct.pack("i", 7)),
            ("one<unsigned char>", 255, b"\xff"),
            ("one<double>", 3, struct.pack("d", 3)),
            ("one<__half>", 1.5, struct.pack("e", 1.5)),
            ("one<__nv_bfloat16>", 1.01171875, b"\x82\x3f"),
            ("one<bool>", True, b"\x01"),
            ("one<Pair>", struct.pack("ii", 1, 2), struct.pack("ii", 1, 2)),
            ("one<float*>", array(strides=(4, 16)), struct.pack("Q", 0x1000)),
            ("one<void*>", array(typestr="<M8[ns]", strides=(16, 8)), struct.pack("Q", 0x1000)),
            ("one<float*>", array(typestr="<U3", strides=(24, 12)), struct.pack("Q", 0x1000)),
            ("one<float*>", Tensor(), struct.pack("Q", 0x2008)),
            ("one<float*>", None, bytes(8)),
            ("plain_int", -1, b"\xff" * 4),
            ("plain_float", 2, struct.pack("f", 2)),
            ("plain_half", ctypes.c_uint16(0x3C00), b"\x00\x3c"),
        ]:
            with self.subTest(name=name, value=value):
                self.assertEqual(self.sent(name, value, len(expected)), expected)

    def test_value_that_would_be_misread_is_refused(self):
        for name, value, error, words in [
            ("one<int>", 1.5, TypeError, "not floating-point"),
            ("one<int>", 2**31, OverflowError, "cannot hold"),
            ("one<unsigned char>", -1, OverflowError, "cannot hold"),
            ("one<int>", array(), TypeError, "not a pointer"),
            ("one<float*>", [1.0], TypeError, "is a list"),
            ("one<float*>", array(strides=(16, 4)), ValueError, "gaps"),
            ("one<float*>", array(typestr="<U3", strides=(6, 3)), ValueError, "gaps"),
            ("one<float*>", array(mask=array()), ValueError, "is masked"),
            ("one<float*>", Tensor(strides=(4, 1)), ValueError, "gaps"),
            ("one<float*>", Tensor(device=1), TypeError, "not in a CUDA GPU's memory"),
            ("one<int>", Tensor(), TypeError, "not a pointer"),
            ("one<Pair>", b"1234", kcache.Error, "is 4 bytes, but that parameter takes 8"),
            ("plain_half", 1.0, TypeError, "does not tell the type"),
        ]:
            with self.subTest(name=name, value=value), self.assertRaisesRegex(error, words):
                self.sent(name, value, 0)

    def test_array_must_have_the_elements_that_the_parameter_points_to(self):
        names = ("f2", "f4", "f8", "c8", "c16", "i4", "u4", "i8", "V2")
        arrays = {name: array(typestr=f"<{name}") for name in names}
        arrays.update(
            dlpack_f8=Tensor(bits=64), dlpack_i4=Tensor(code=0), dlpack_bf=Tensor(code=4, bits=16)
        )
        for pointer, suitable in [
            ("float*", {"f4", "c8"}),
            ("double2*", {"f8", "c16", "dlpack_f8"}),
            ("const unsigned*", {"i4", "u4", "dlpack_i4"}),
            ("__half*", {"f2"}),
            ("__nv_bfloat16*", {"V2", "dlpack_bf"}),
            *((name, set(arrays)) for name in ("void*", "unsigned char*", "uint4*")),
        ]:
            for name, value in arrays.items():
                with self.subTest(pointer=pointer, array=name):
                    if name in suitable:
                        self.assertNotEqual(self.sent(f"one<{pointer}>", value, 8), bytes(8))
                    else:
                        refusal = self.assertRaisesRegex(TypeError, "has elements of .* points to")
                        with refusal:
                            self.sent(f"one<{pointer}>", value, 0)

    def test_wrong_count_or_shape_is_refused(self):
        launch = self.module.kernel("two").launch
        self.assertRaisesRegex(TypeError, "takes 2 arguments", launch, 1, 1, None)
        self.assertRaisesRegex(ValueError, "the grid", launch, (1, 0), 1, None, None)
        self.assertRaisesRegex(ValueError, "the block", launch, 1, (1, 1, 1, 1), None, None)
        self.assertRaisesRegex(kcache.DriverError, "at most 1024", launch, 1, 2048, None, None)

    def test_launch_uses_the_given_stream_or_else_the_arrays_and_waits_for_others(self):
        driver.fake_capture(ctypes.c_size_t(0))
        launch = self.module.kernel("two").launch
        launch(1, 1, array(), array(stream=0x50))
        self.assertEqual((driver.fake_stream(), driver.fake_waited()), (0x50, None))
        launch(1, 1, array(), array(stream=0x50), stream=types.SimpleNamespace(cuda_stream=0x60))
        self.assertEqual((driver.fake_stream(), driver.fake_waited()), (0x60, 0x50))

    def test_dlpack_tensor_is_told_the_launchs_stream(self):
        driver.fake_capture(ctypes.c_size_t(0))
        managed, with_old_interface = Tensor(device=13), Tensor()
        with_old_interface.__cuda_array_interface__ = array(version=2).__cuda_array_interface__
        for tensor in Tensor(), managed, with_old_interface:
            for other, stream in (array(), 1), (array(stream=0x50), 0x50):
                self.module.kernel("two").launch(1, 1, tensor, other)
                self.assertEqual(tensor.stream, stream)

    def test_occupancy(self):
        kernel = self.module.kernel("two")
        kernel.set_carveout(None)
        self.assertEqual((kernel.occupancy(128, 100000), kernel.block_size()), (2, 1024))
        self.assertRaises(ValueError, kernel.set_carveout, 101)

    def test_variants_that_fail_take_their_place_in_the_list(self):
        source = "__global__ void k() { __shared__ volatile char s[N]; s[threadIdx.x] = 1; }"
        requests = [kcache.Request(source, arch=90, options=[f"-DN={n}"]) for n in (1 << 20, 64)]
        kcache.prefetch(requests)
        error, artifact = kcache.compile_many(requests, return_errors=True)
        self.assertIsInstance(error, kcache.CompileError)
        used = artifact.resources("k")
        self.assertEqual((used.shared_bytes, used.spills, used.registers > 0), (64, 0, True))
        only_ptx = kcache.compile(source, arch="compute_90", options=["-DN=1"])
        self.assertIsNone(only_ptx.resources("k").registers)

    def test_process_exits_while_it_prefetches(self):
        source = "#include <cub/cub.cuh>\n__global__ void k() {}"
        code = f"import kcache; kcache.prefetch([kcache.Request({source!r}, arch=90)] * 50)"
        subprocess.run([sys.executable, "-c", code], check=True)


unittest.main()
