"""Real CuPy under `kcache exec`, with no GPU. KCACHE_TEST_CUPY names its environment."""

import os
import unittest

from support import KCACHE, ToolTest

PREFIX = os.environ.get("KCACHE_TEST_CUPY")

# CuPy can make LTO IR without loading it.
PROGRAM = """
import hashlib, os
from cupy.cuda import compiler
compiler._get_arch = lambda: "90"
compiler._get_arch_for_options_for_nvrtc = lambda arch=None: ("-arch=sm_90", "cubin")
code = compiler._compile_module_with_cache(
    open("k.cu").read(), (f"-I{os.getcwd()}",), arch="90", to_ltoir=True)
print(hashlib.sha256(code).hexdigest())
"""


@unittest.skipUnless(PREFIX or os.environ.get("CI"), "scripts/test --all fetches CuPy")
class Cupy(ToolTest):
    def digest(self, *launcher):
        env = {
            "CUPY_CACHE_DIR": str(self.root / "cupy"),
            "CUDA_HOME": PREFIX,
            "CUDA_PATH": PREFIX,
            "CONDA_PREFIX": PREFIX,
        }
        return self.call(*launcher, f"{PREFIX}/bin/python3", "-c", PROGRAM, env=env).stdout

    def test_cupys_own_folder_serves_nothing_unless_cupy_is_skipped(self):
        plain = self.digest()
        files = set((self.root / "cupy").iterdir())
        old = self.digest(KCACHE, "exec")
        self.write("value.h", "#define VALUE 2002\n")
        self.assertEqual(self.digest(KCACHE, "exec", "--skip=cupy"), plain)

        self.log()
        new = self.digest(KCACHE, "exec")
        self.assertIn("value.h changed", self.log()[-1])
        self.assertNotIn(new, (old, plain))
        self.assertEqual(self.digest(KCACHE, "exec"), new)
        self.assertEqual(set(self.outcomes()), {"hit"})
        self.assertEqual(set((self.root / "cupy").iterdir()), files)
