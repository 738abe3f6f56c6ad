"""Real JAX under `kcache exec`, on the processor. KCACHE_TEST_JAX says where it is."""

import os
import shutil
import socket
import textwrap
import unittest
from pathlib import Path

from support import KCACHE, ToolTest, summary_rows

PREFIX = os.environ.get("KCACHE_TEST_JAX")
START = """\
import os, sys, jax, numpy

def step(x):
    with jax.named_scope(os.environ.get("SCOPE", "block")):
        return (jax.lax.sin(x) * int(os.environ.get("SCALE", 2))).sum()

x = numpy.arange(8, dtype=numpy.float32)
"""
RUN = "print(jax.jit(jax.grad(step))(x).tolist())"
RANK = """
# On GPUs, JAX gives every rank the same key. This makes it do so on the processor.
keys = jax._src.cache_key
keys._hash_accelerator_config = keys._hash_devices
jax.distributed.initialize(sys.argv[1], 3, int(sys.argv[2]), coordinator_bind_address=sys.argv[1])
mesh = jax.sharding.Mesh(jax.devices(), "all")
rows = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec("all"))
whole = jax.make_array_from_callback((24,), rows, lambda part: numpy.arange(24.0)[part])
if jax.process_index() == 2:  # No other rank compiles this.
    jax.jit(lambda x: x + 1).lower(whole).compile()
print("result", jax.jit(step)(whole).addressable_data(0))
"""


@unittest.skipUnless(PREFIX or os.environ.get("CI"), "scripts/test --all fetches JAX")
class Jax(ToolTest):
    def setUp(self):
        super().setUp()
        self.env["PATH"] = f"{PREFIX}/bin:{self.env['PATH']}"
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)

    def program(self, code, name="train.py"):
        return self.write(name, START + textwrap.dedent(code))

    def python(self, code, *flags, name="train.py", **more):
        return self.kcache("exec", *flags, "python3", self.program(code, name), **more)

    def results(self):
        lines = (line.split() for line in self.log())
        return [words[0] for words in lines if words[0] != "missed" and "step" in words[1]]

    def test_quick_compile_hits_from_another_folder_a_seed_and_a_remote(self):
        plain = self.call("python3", self.program(RUN))
        remote = {"KCACHE_REMOTE": str(self.root / "remote")}
        self.assertEqual(self.python(RUN, "--tag=run", env=remote).stdout, plain.stdout)
        self.assertEqual(self.results(), ["compiled"])
        self.kcache("export", "--tag=run", "run.kcache")
        for outcome, env in (
            ("hit", {}),
            ("seed", {**self.machine("a"), "KCACHE_SEEDS": "run.kcache"}),
            ("remote", {**self.machine("b"), **remote}),
        ):
            run = self.python(RUN, name=f"{outcome}/other.py", env=env)
            self.assertEqual((run.stdout, run.stderr), (plain.stdout, plain.stderr))
            self.assertEqual(self.results(), [outcome])
        self.assertRegex(self.kcache("doctor").stdout, r"ok +jax +0\..* caches its executables")

    def test_key_has_the_code_the_scopes_the_cores_and_the_compilers_content(self):
        code = "print(jax.jit(step).lower(x).compile().as_text())"
        self.python(code)
        self.log()
        self.assertIn("renamed/sin", self.python(code, env={"SCOPE": "renamed"}).stdout)
        self.python(code, env={"SCALE": "3"})
        self.python(code, env={"NPROC": "77"})
        self.assertEqual(self.results(), ["compiled"] * 3)

        (package,) = {each.resolve() for each in Path(PREFIX).glob("lib/*/site-packages/jaxlib")}
        self.call("cp", "-rs", package, "jaxlib")
        library = max(self.folder.glob("jaxlib/*.so"), key=lambda each: each.stat().st_size)
        library.unlink()
        shutil.copy(package / library.name, library)
        env = {"LD_LIBRARY_PATH": f"{library.parent}:{PREFIX}/lib"}
        self.python(code, env=env)
        with library.open("ab") as file:
            file.write(b"patched")
        self.python(code, env=env)
        self.assertEqual(self.results(), ["hit", "compiled"])

    def test_own_folder_is_read_and_written_and_a_disabled_cache_stays_off(self):
        own = {
            "JAX_COMPILATION_CACHE_DIR": "own",
            "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        }
        self.python(RUN, env=own)
        self.assertEqual(self.results(), ["compiled"])
        self.python(RUN, env=own)
        self.assertEqual(self.results(), [])
        shutil.rmtree(self.folder / "own")
        self.python(RUN, env=own)
        self.assertEqual(self.results(), ["hit"])
        self.assertTrue(list(self.folder.glob("own/jit_step-*")))
        run = self.python(
            "jax.config.update('jax_enable_compilation_cache', False)\n" + RUN, "--summary"
        )
        self.assertEqual(summary_rows(run.stderr)["jax"], (0, 0, 1))

    def test_hit_can_be_exported_and_written_to_the_own_folder(self):
        code = """
            from jax.experimental.serialize_executable import deserialize_and_load, serialize
            compiled = jax.jit(step).lower(x).compile()
            print(deserialize_and_load(*serialize(compiled))(x))
        """
        own = {
            "JAX_COMPILATION_CACHE_DIR": "own",
            "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        }
        expected = self.python(code, env=own).stdout
        shutil.rmtree(self.folder / "own")
        self.assertEqual(self.python(code, env=own).stdout, expected)
        self.assertEqual(self.results(), ["compiled", "hit"])
        plain = self.call("python3", self.program("print(jax.jit(step)(x))"), env=own)
        self.assertEqual(plain.stdout, expected)

    def test_executables_that_the_program_has_dropped_are_freed(self):
        code = """
            import gc, jax.extend
            for _ in range(30):
                jax.jit(step)(x)
                jax.clear_caches()
            print(len(jax.extend.backend.get_backend().live_executables()) < 5)
            gc.collect()
            print(len(jax.extend.backend.get_backend().live_executables()))
        """
        self.assertEqual(self.python(code).stdout, "True\n0\n")

    def test_dumps_callbacks_and_custom_partitioning_run_as_they_would(self):
        self.python(RUN)
        self.python(RUN, env={"XLA_FLAGS": "--xla_dump_to=dump"})
        self.assertTrue(list(self.folder.glob("dump/*step*")))
        self.assertEqual(self.results(), ["compiled", "bypassed"])
        code = """
            from jax.experimental.custom_partitioning import custom_partitioning
            jax.config.update("jax_num_cpu_devices", 2)
            scale = int(os.environ["SCALE"])
            mesh = jax.sharding.Mesh(jax.devices(), "all")
            rows = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec("all"))

            @custom_partitioning
            def split_step(x):
                return x

            def calling_step(x):
                return jax.pure_callback(lambda x: x * scale, x, x)

            plan = lambda mesh, *shapes: (mesh, lambda x: x * scale, rows, (rows,))
            split_step.def_partition(plan, sharding_rule="i -> i")
            print(jax.jit(split_step)(jax.device_put(x, rows)).tolist()[1])
            print(jax.jit(calling_step)(x).tolist()[1])
        """
        for scale in "23":
            self.assertEqual(self.python(code, env={"SCALE": scale}).stdout, f"{scale}.0\n" * 2)
            self.assertEqual(self.results()[0], "bypassed")

    def test_value_that_xla_refuses_is_compiled_and_replaced(self):
        code = """
            keys = sys.modules["_kcache.adapters.keys"]
            put = keys.Key.put
            keys.Key.put = lambda key, value, seconds: put(key, b"junk")
        """
        expected = self.python(textwrap.dedent(code) + RUN).stdout
        self.log()
        for outcomes in (["hit", "bypassed", "compiled"], ["hit"]):
            self.assertEqual(self.python(RUN).stdout, expected)
            self.assertEqual(self.results(), outcomes)

    def test_processes_that_start_together_compile_once(self):
        path = self.program(RUN)
        processes = [self.start(KCACHE, "exec", "python3", path) for _ in range(4)]
        self.assertEqual(len({self.finish(each).stdout for each in processes}), 1)
        self.assertEqual(sorted(self.results()), ["compiled", "hit", "hit", "hit"])

    def job_run(self, machines):
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = f"127.0.0.1:{free.getsockname()[1]}"
        path = self.program(RANK)
        ranks = [
            self.start(KCACHE, "exec", "python3", path, address, rank, env=machine)
            for rank, machine in enumerate(machines)
        ]
        (result,) = {self.finish(rank).stdout.splitlines()[-1] for rank in ranks}
        return result

    def test_ranks_of_one_job_compile_once_even_with_separate_stores(self):
        machines = [self.machine(name) for name in "abc"]
        result = self.job_run(machines)
        self.log()
        compiled = [
            self.kcache_json("show", entry["key"], env=machine)[0]["compile_seconds"] > 0
            for machine in machines
            for entry in self.kcache_json("ls", "jit_step", env=machine)
        ]
        self.assertEqual(sorted(compiled), [False, False, True])
        self.assertEqual(self.job_run(machines), result)
        self.assertEqual(self.results(), ["hit"] * 3)
        self.assertEqual(self.job_run([machines[0], self.machine("d"), self.machine("e")]), result)
