"""What `kcache exec --summary` and `kcache doctor` say is true."""

import re
from pathlib import Path

from support import BUILD, KCACHE, ToolTest

PACKAGES = Path(__file__).parents[2] / "python"
# Each put says that its value took the given number of hours, which end now.
VALUES = """\
import kcache
for tool, name, hours in (("outer", "a", 3), ("inner", "a", 2), ("inner", "b", 1)) * 2:
    if kcache.get(tool, name) is None:
        kcache.put(tool, name, b"value", made_in=3600 * hours)
"""


class Summary(ToolTest):
    def test_parallel_nested_and_repeated_work_counts_once(self):
        env = {"PYTHONPATH": str(PACKAGES), "LD_LIBRARY_PATH": str(BUILD / "lib")}
        self.kcache("exec", "python3", "-c", VALUES, env=env)
        lines = self.kcache(
            "exec", "--summary", "python3", "-c", VALUES, env=env
        ).stderr.splitlines()
        self.assertEqual(
            lines[:4],
            [
                "kcache: layer   hits  misses  not cached  compiler time",
                "kcache: outer      2       0           0          3.0 h",
                "kcache: inner      4       0           0          2.0 h",
                "kcache: total      6       0           0          3.0 h",
            ],
        )
        self.assertIn("may have gained less", lines[-1])

    def test_compiles_that_took_turns_add_up(self):
        self.write("other.cu", "__global__ void other() {}\n")
        build = ["sh", "-c", "nvcc -ptx k.cu && nvcc -ptx other.cu"]
        self.kcache("exec", *build)
        summary = self.kcache("exec", "--summary", *build).stderr
        amount, unit = re.search(r"total +2 +0 +0 +(\S+) (\S+)", summary).groups()
        shown = float(amount) / (1000 if unit == "ms" else 1)
        self.assertAlmostEqual(shown / self.stats()["saved_seconds"], 1, delta=0.06)

    def test_run_inside_another_counts_and_is_tagged_for_both(self):
        inner = (KCACHE, "exec", "--summary", "--tag=inner", "nvcc", "-ptx", "k.cu")
        summaries = self.kcache("exec", "--summary", "--tag=outer", *inner).stderr
        self.assertEqual(len(re.findall(r"total +0 +1 +0", summaries)), 2)
        for tag in ("inner", "outer"):
            self.assertEqual(len(self.kcache_json("ls", "--tag", tag)), 1)

    def test_doctor_lists_each_framework_and_what_is_cached(self):
        self.write("site/cupy/__init__.py", "raise SystemExit")
        self.write("site/cupy_cuda13x-14.2.dist-info/METADATA", "Name: cupy\nVersion: 14.2\n")
        self.write("site/warp/__init__.py", "")
        self.write("site/jax/__init__.py", "__version__ = '0.3'")
        report = self.kcache("doctor", env={"PYTHONPATH": "site"}).stdout
        self.assertRegex(report, r"ok +cupy +14.2 in .* caches its kernels")
        self.assertRegex(report, r"warning +warp .* is not cached")
        self.assertRegex(report, r"warning +jax +0.3 .* only its calls of ptxas")
        self.assertNotIn("tilelang", report)
