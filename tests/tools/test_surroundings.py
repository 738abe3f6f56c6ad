"""An entry of nvcc depends on mappings, links, the loader's search and its machine's own files."""

import mmap
import os
import shutil
import sys
import time
import unittest
from pathlib import Path

from support import ARCH, KCACHE, KERNEL, ToolTest, await_true

SEARCHED = KERNEL.replace('"value.h"', "<value.h>")


class Surroundings(ToolTest):
    def stores(self, outcome, value, *options, **more):
        self.expect(outcome, "nvcc", "-ptx", "k.cu", "-o", self.folder / "out", *options, **more)
        self.assertIn(f", {value};".encode(), self.read("out"))

    def mapping(self):
        with open(self.folder / "value.h", "r+b") as file:
            mapping = mmap.mmap(file.fileno(), 0)
        self.addCleanup(mapping.close)
        mapping[14:18] = b"1001"  # Only the first write to a page moves the file's times.
        time.sleep(0.1)
        return mapping

    def test_header_written_through_a_mapping(self):
        mapping = self.mapping()
        self.stores("compiled", 1001)
        self.stores("hit", 1001)
        mapping[14:18] = b"1002"
        self.stores("compiled", 1002, note="value.h changed")

    def test_header_written_through_a_mapping_during_the_run_is_not_stored(self):
        mapping = self.mapping()
        line = (
            f'case "$*" in *.cu*) {shutil.which("g++")} "$@"; : >"$TMPDIR/read"; '
            'until [ -e "$TMPDIR/go" ]; do :; done; exit;; esac'
        )
        process = self.start(KCACHE, "nvcc", "-ptx", self.host_compiler("bin", line), "k.cu")
        (mark,) = await_true(lambda: list(self.temp.glob("*/read")))
        mapping[14:18] = b"1002"
        mark.with_name("go").touch()
        self.finish(process)
        self.assertIn("value.h changed during the compile", self.log()[0])

    def test_link_that_isystem_names_is_pointed_elsewhere(self):
        self.write("k.cu", SEARCHED)
        for version in (1, 2):
            self.write(f"v{version}/include/value.h", '#include "inner.h"\n')
            self.write(f"v{version}/include/inner.h", f"#define VALUE 100{version}\n")
        for outcome, version in (("compiled", 1), ("compiled", 2), ("hit", 1)):
            (self.folder / "current").unlink(missing_ok=True)
            (self.folder / "current").symlink_to(f"v{version}")
            self.stores(outcome, 1000 + version, "-isystem", self.folder / "current/include")

    def test_include_through_the_processs_own_folder(self):
        for checkout in (1, 2):
            self.write(f"{checkout}/k.cu", SEARCHED)
            self.write(f"{checkout}/include/value.h", f"#define VALUE 100{checkout}\n")
        for outcome, checkout in (("compiled", 1), ("compiled", 2), ("hit", 1)):
            folder = self.folder / str(checkout)
            self.stores(outcome, 1000 + checkout, "-I/proc/self/cwd/include", cwd=folder)

    def library_copy(self, folder):
        compiler = self.call("g++", "-print-prog-name=cc1plus").stdout.strip()
        listed = self.call("ldd", compiler).stdout.split()
        library = next(Path(word) for word in listed if "/libm.so" in word)
        (self.folder / folder).mkdir(parents=True, exist_ok=True)
        shutil.copy(library, self.folder / folder)

    def test_library_that_appears_on_the_loaders_path(self):
        env = {"LD_LIBRARY_PATH": str(self.folder / "lib")}
        self.stores("compiled", 1001, env=env)
        self.library_copy("lib")
        time.sleep(0.1)
        self.stores("compiled", 1001, env=env, note="the loader now finds libm.so")

    @unittest.skipUnless(os.geteuid() == 0, "this needs root, to mount over the loader's cache")
    def test_library_that_ldconfig_puts_in_front(self):
        self.stores("compiled", 1001)
        self.library_copy("lib")
        self.call("ldconfig", "-X", "-C", "cache", self.folder / "lib")
        script = 'mount --bind cache /etc/ld.so.cache && exec "$@"'
        self.call("unshare", "-m", "sh", "-c", script, "sh", KCACHE, "nvcc", "-ptx", "k.cu")
        self.assertRegex(self.log()[-1], f"^compiled .*libm.so.* at {self.folder}/lib/libm")

    def test_machine_without_nvcc_checks_what_it_has(self):
        self.write("k.cu", SEARCHED)
        packages = self.folder / "site-packages"
        header = self.write("site-packages/value.h", "#define VALUE 1001\n")
        (self.folder / "first").mkdir()
        words = [
            "compile",
            "k.cu",
            "-a90",
            "--compiler=nvcc",
            f"-I{self.folder}/first",
            f"-I{packages}",
        ]
        self.expect("compiled", *words)

        def outcome(**env):
            result = self.kcache(*words, env={"KCACHE_NVCC": "none", **env}, status=None)
            return result.stderr or "served"

        self.assertEqual(outcome(LD_LIBRARY_PATH="/none", PATH="/none"), "served")
        self.assertIn("NVCC_APPEND_FLAGS changed", outcome(NVCC_APPEND_FLAGS="-DA"))
        self.assertIn("CPATH changed", outcome(CPATH="/none"))
        header.write_text("#define VALUE 1002\n")
        self.assertIn(f"{header} changed", outcome())
        header.unlink()
        self.assertEqual(outcome(), "served")
        self.write("first/value.h", "#define VALUE 1003\n")
        self.assertIn("first/value.h shadows", outcome())

    def test_objects_from_containers_with_the_same_process_ids_link(self):
        source = "namespace { __global__ void k(int *p) { *p = V; } int n = (k<<<1, 1>>>(0), 1); }"
        self.write("k.cu", source)
        self.write("main.cu", "int main() {}")
        self.kcache("ls")
        container = ["unshare", "-pf", "--mount-proc"] if os.geteuid() == 0 else []
        for n in (1, 2):
            self.call(*container, KCACHE, "nvcc", ARCH, "-dc", f"-DV={n}", "k.cu", "-o", f"{n}.o")
        self.assertEqual(len(self.kcache_json("ls")), 2)
        self.call("nvcc", ARCH, "-rdc=true", "main.cu", "1.o", "2.o")

    def test_options_file_that_names_itself_is_left_to_nvcc(self):
        self.write("flags", "--options-file flags\n" * 1000)
        words = ["nvcc", "-ptx", "k.cu", "-optf", "flags"]
        ours = self.call("prlimit", f"--as={512 << 20}", KCACHE, *words, status=None)
        self.assertIn("cannot read the options file flags", self.log()[0])
        self.assertEqual(ours.stderr, self.call(*words, status=None).stderr)

    def test_newest_nvcc_and_its_tile_compiler_are_cached(self):
        nvcc = os.environ.get("KCACHE_TEST_NEW_NVCC")
        if not nvcc and not os.environ.get("CI"):
            self.skipTest("scripts/test --all fetches this nvcc")
        # Only nvcc 13.3 starts tileiras itself, so here the host compiler's script does.
        compiler = self.host_compiler("bin", f"{Path(nvcc).with_name('tileiras')} --version >&2")
        for outcome in ("compiled", "hit"):
            self.expect(
                outcome, nvcc, "-cubin", ARCH, "-fdevice-sanitize=memcheck", compiler, "k.cu"
            )

    def test_only_the_memoizing_threads_own_children_go_uncached(self):
        program = f"""
import subprocess, sys, threading, kcache
def nvcc(value):
    subprocess.run([{KCACHE!r}, "nvcc", "-ptx", f"-DV={{value}}", "k.cu"], check=True)
def make():
    nvcc(1)
    other = threading.Thread(target=nvcc, args=(2,))
    other.start()
    other.join()
    same = "import kcache; kcache.memoize('t', 'x', lambda: dict(a='inner'), version='1')"
    subprocess.run(["sh", "-c", '"$@"; :', "sh", sys.executable, "-c", same], check=True)
    return dict(a="outer")
kcache.memoize("t", "x", make, version="1")
"""
        env = {
            "PYTHONPATH": str(Path(__file__).parents[2] / "python"),
            "KCACHE_LIBRARY": str(Path(KCACHE).parents[1] / "lib/libkcache.so"),
        }
        self.call(sys.executable, "-B", "-c", program, env=env)
        (entry,) = self.kcache_json("ls", "k.cu")
        self.assertIn("-DV=2", self.kcache_json("show", entry["key"])[0]["options"])
