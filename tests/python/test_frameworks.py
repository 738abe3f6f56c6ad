"""Tests `kcache exec` on unmodified CuPy, cuda.core and PyTorch scripts, on a GPU."""

import importlib.util
import json
import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SCRIPTS = Path(__file__).parents[1] / "frameworks"
HAS_GPU = re.search(
    r"^ok +gpu", subprocess.run(["kcache", "doctor"], capture_output=True, text=True).stdout, re.M
)


def needs(package):
    found = HAS_GPU and importlib.util.find_spec(package)
    return unittest.skipUnless(found, f"this needs a GPU and {package}")


class FrameworkTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = folder.name
        os.environ["KCACHE_DIR"] = f"{self.folder}/kcache"

    def start(self, script, *prefix):
        """Starts a script with a new HOME, so the frameworks' caches and NVRTC's are empty."""
        home = tempfile.mkdtemp(dir=self.folder)
        environment = {**os.environ, "HOME": home, "XDG_CACHE_HOME": home}
        words = [*prefix, sys.executable, SCRIPTS / script]
        return subprocess.Popen(
            words, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )

    def finish(self, process):
        out, err = process.communicate()
        self.assertEqual(process.returncode, 0, err)
        return out

    def stats(self):
        return json.loads(subprocess.check_output(["kcache", "stats", "--json"]))

    def check(self, script, least):
        plain, cold = self.start(script), self.start(script, "kcache", "exec")
        expected = self.finish(plain)
        self.assertEqual(self.finish(cold), expected)
        first = self.stats()
        self.assertGreaterEqual(first["compiles"], least)

        self.assertEqual(self.finish(self.start(script, "kcache", "exec")), expected)
        second = self.stats()
        self.assertEqual((second["misses"], second["bypass_reasons"]), (first["misses"], {}))
        self.assertGreaterEqual(second["hits"], first["hits"] + first["compiles"])

    @needs("cupy")
    def test_cupy_gives_the_same_output_and_then_hits(self):
        self.check("with_cupy.py", 40)

    @needs("cupy")
    def test_cupys_own_folder_serves_no_stale_kernel(self):
        environment = {**os.environ, "CUPY_CACHE_DIR": f"{self.folder}/cupy"}

        def run(value, *prefix):
            Path(self.folder, "value.h").write_text(f"#define VALUE {value}\n")
            words = [*prefix, sys.executable, SCRIPTS / "with_cupy_header.py", self.folder]
            return subprocess.check_output(words, env=environment, text=True).split()

        self.assertEqual(run(1), ["1", "1"])
        self.assertEqual(run(2, "kcache", "exec"), ["2", "2"])
        self.assertEqual(run(3, "kcache", "exec", "--skip=cupy"), ["1", "1"])

    @needs("cuda")
    def test_cuda_core_gives_the_same_output_and_then_hits(self):
        self.check("with_cuda_core.py", 1)

    @needs("torch")
    def test_pytorch_jiterator_gives_the_same_output_and_then_hits(self):
        self.check("with_torch.py", 4)

    @needs("cupy")
    def test_eight_cold_copies_compile_each_kernel_once(self):
        copies = [self.start("with_cupy.py", "kcache", "exec") for _ in range(8)]
        self.assertEqual(len({self.finish(copy) for copy in copies}), 1)
        stats = self.stats()
        self.assertEqual(stats["compiles"], stats["entries"])
        self.assertEqual(stats["hits"] + stats["misses"], 8 * stats["compiles"])


unittest.main()
