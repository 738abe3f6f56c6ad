"""Tests launch arguments and streams against the fake driver. test_gpu.py uses a real GPU."""

import ctypes
import os
import struct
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
TYPES = ["int", "unsigned char", "double", "__half", "__nv_bfloat16", "bool", "Pair", "float*"]


def array(address=0x1000, **more):
    interface = {"shape": (4, 2), "typestr": "<f4", "data": (address, False), "version": 3, **more}
    return types.SimpleNamespace(__cuda_array_interface__=interface)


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
            ("one<Pair>", b"1234", kcache.Error, "is 4 bytes, but that parameter takes 8"),
            ("plain_half", 1.0, TypeError, "does not tell the type"),
        ]:
            with self.subTest(name=name, value=value), self.assertRaisesRegex(error, words):
                self.sent(name, value, 0)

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


unittest.main()
