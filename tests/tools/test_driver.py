"""The files of the driver's own cache, with the driver's double. test_gpu.py has the real one."""

import re
import shutil
import tempfile
from pathlib import Path

from support import BUILD, ToolTest, readable_bytes, summary_rows

DRIVER = BUILD / "tests/fake/libcuda.so.1"
COMPILE = """\
import ctypes, sys
driver = ctypes.CDLL(sys.argv[1])
print(driver.fake_compile(sys.argv[2].encode(), ctypes.c_size_t(int(sys.argv[3]))) & 1)
"""
# The hook does not see this program being created, as it does not see cuDNN's. The IR that it
# prints is like that in the driver's files.
PRIVATE = r"""
import ctypes, os, sys
nvrtc, libc = ctypes.CDLL(sys.argv[1]), ctypes.CDLL(None)
libc.dlvsym.restype = ctypes.c_void_p
name = os.path.basename(sys.argv[1]).encode()
create = libc.dlvsym(ctypes.c_void_p(nvrtc._handle), b"nvrtcCreateProgram", name)
program, code = ctypes.c_void_p(), ctypes.create_string_buffer(1 << 16)
source = b"#include <v.h>\n__global__ void k(int *p) { *p = V; }"
ctypes.CFUNCTYPE(ctypes.c_int)(create)(ctypes.byref(program), source, b"k.cu", 0, None, None)
options = (ctypes.c_char_p * 3)(b"-dlto", b"-arch=sm_90", b"-Iinclude")
assert nvrtc.nvrtcCompileProgram(program, 3, options) == nvrtc.nvrtcGetLTOIR(program, code) == 0
print(os.getcwd(), code.raw.hex(), sep="\n")
"""


class Driver(ToolTest):
    def compiles(self, text="kernel", *flags, driver=DRIVER, cut=0, env=None):
        """Runs the double in a new container. Returns true if it had to compile."""
        self.own = Path((env or {}).get("CUDA_CACHE_PATH") or tempfile.mkdtemp(dir=self.root))
        env = {"CUDA_CACHE_PATH": str(self.own), **(env or {})}
        self.last = self.kcache(
            "exec", *flags, "python3", "-c", COMPILE, driver, text, cut, env=env
        )
        return self.last.stdout == "1\n"

    def own_files(self):
        return [path for path in self.own.rglob("*") if path.is_file()]

    def test_new_container_hits_and_the_users_folder_is_written_only_by_the_driver(self):
        self.assertTrue(self.compiles())
        (file,) = self.own_files()
        (entry,) = self.kcache_json("ls")
        self.assertEqual(entry["name"], str(file.relative_to(self.own)))
        self.assertFalse(self.compiles("kernel", "--summary"))
        self.assertEqual(summary_rows(self.last.stderr)["driver"], (1, 0, 0))
        self.assertEqual(self.own_files(), [])
        self.assertTrue(self.compiles("another kernel"))

    def test_seed_and_remote_carry_what_a_warm_folder_already_had(self):
        self.compiles("kernel", "--skip=driver")
        self.assertEqual(self.kcache_json("ls"), [])
        remote = {"KCACHE_REMOTE": str(self.root / "remote")}
        env = {"CUDA_CACHE_PATH": str(self.own), **remote}
        self.assertFalse(self.compiles("kernel", "--tag=run", env=env))
        self.kcache("export", "--tag=run", "run.kcache")
        self.assertFalse(self.compiles(env={**self.machine("a"), "KCACHE_SEEDS": "run.kcache"}))
        self.assertFalse(self.compiles(env={**self.machine("b"), **remote}))
        refusal = self.kcache("export", "--all", "--strip=ptx", "bare.kcache", status=1).stderr
        self.assertIn("inside a value of driver", refusal)

    def test_another_release_of_the_driver_misses(self):
        self.compiles()
        self.assertTrue(self.compiles(driver=shutil.copy(DRIVER, self.root / "libcuda.so.999.1")))

    def test_disabled_cache_is_not_served_and_other_libraries_are_left_alone(self):
        self.compiles()
        self.log()
        self.assertTrue(self.compiles(env={"CUDA_CACHE_DISABLE": "1"}))
        self.assertTrue(self.compiles(driver=shutil.copy(DRIVER, self.root / "libother.so")))
        self.assertEqual(self.log(), [])

    def test_incomplete_file_is_not_stored(self):
        self.compiles("kernel", "--summary", cut=1)
        self.assertIn("incomplete, or of an unknown format", self.last.stderr)
        self.assertEqual(self.kcache_json("ls"), [])

    def test_entry_that_the_driver_refuses_costs_one_compile(self):
        self.compiles("kernel", "--skip=driver")
        (file,) = self.own_files()
        file.write_bytes(file.read_bytes().replace(b"code", b"cone"))
        self.assertTrue(self.compiles(env={"CUDA_CACHE_PATH": str(self.own)}, cut=1))
        self.assertEqual(len(self.kcache_json("ls")), 1)
        self.assertTrue(self.compiles())
        self.assertFalse(self.compiles())

    def test_working_folder_does_not_leave_the_machine(self):
        remote = self.root / "remote"
        for text in ("kernel", f"kernel in {self.folder}"):
            self.compiles(text, env={"KCACHE_REMOTE": str(remote)})
        self.assertIn(b"kernelcode", readable_bytes(remote))
        self.assertNotIn(bytes(self.folder), readable_bytes(remote))

    def test_program_that_only_nvrtc_knows_compiles_alike_in_any_folder(self):
        found = re.search(r"at (/.*/libnvrtc\.so\.\d+)", self.kcache("doctor").stdout)[1]
        codes = {"--skip=driver": set(), "--": set()}
        for name in ("a", "b"):
            folder = self.write(f"{name}/include/v.h", "#define V 1\n").parents[1]
            for flag, seen in codes.items():
                words = ["exec", flag, "python3", "-c", PRIVATE, found]
                run = self.kcache(*words, cwd=folder, env={"PWD": str(folder)})
                after, code = run.stdout.splitlines()
                self.assertEqual(after, str(folder))
                seen.add(code)
        self.assertEqual([len(seen) for seen in codes.values()], [2, 1])
