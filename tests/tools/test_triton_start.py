"""What Triton does at a start besides compiling: tuning, building launchers, and hashing itself."""

import os
import shutil
from pathlib import Path

import test_triton
from support import summary_rows
from test_triton import ONE

# The double of Triton's GPU driver. The largest block is the fastest.
DRIVER = """
    import types
    launches = []

    class Driver:
        utils = types.SimpleNamespace(
            load_binary=lambda *_: (1, 2, 32, 0, 1024),
            get_device_properties=lambda _: {"max_shared_mem": 1 << 16},
        )
        get_current_target = staticmethod(k.target)
        get_current_device = get_current_stream = lambda *_: 0
        get_device_interface = lambda self: self
        get_device_name = lambda _: os.environ.get("GPU", "H100")
        get_benchmarker = lambda _: lambda call, quantiles: call() or [1 / launches[-1]] * 3

        def launcher_cls(self, source, metadata):
            return lambda *_: launches.append(source.constants[(2,)])

    triton.runtime.driver.set_active(Driver())
    x = types.SimpleNamespace(dtype="float32", data_ptr=lambda: 0)

    def tune(kernel=k.scale, blocks=(32, 64), n=100, **more):
        launches.clear()
        configs = [triton.Config({"BLOCK": block}) for block in blocks]
        triton.autotune(configs, key=["n"], **more)(kernel)[(1,)](x, n)
        print(launches)
"""
LIMITED = """\
import os, types, triton, triton.language as tl
cfg = types.ModuleType("cfg")
cfg.LIMIT = tl.constexpr(int(os.environ["LIMIT"]))

@triton.jit
def kernel(x, n, BLOCK: tl.constexpr):
    tl.static_assert(BLOCK <= cfg.LIMIT)
"""


class Start(test_triton.TritonTest):
    def test_tuning_is_kept_for_one_gpu_and_one_set_of_candidates(self):
        self.assertEqual(self.python(DRIVER + "    tune()").stdout, "[32, 64, 64]\n")
        code = """
    tune()
    tune(n=200)
    tune(blocks=(64, 32))
    tune(do_bench=lambda call, quantiles: call() or [launches[-1]])
    os.environ["GPU"] = "H200"
    tune()
        """
        self.assertEqual(
            self.python(DRIVER + code).stdout.splitlines(),
            ["[64]", "[32, 64, 64]", "[64, 32, 64]", "[32, 64, 32]", "[32, 64, 64]"],
        )
        self.assertIn("added gpu=H200; removed gpu=H100", "".join(self.log()))

    def test_stored_choice_that_no_longer_compiles_is_tuned_again(self):
        self.write("limited.py", LIMITED)
        code = DRIVER + "    import limited; tune(limited.kernel)"
        for limit, launches in (("64", "[32, 64, 64]"), ("32", "[32, 32]"), ("32", "[32]")):
            self.assertEqual(self.python(code, env={"LIMIT": limit}).stdout.strip(), launches)

    def launch_prepare(self):
        """Returns a program that builds a kernel and its launcher, and its environment."""
        stubs = Path(self.nvcc).parents[1]
        (self.folder / "libcuda.so.1").symlink_to(next(stubs.glob("**/stubs/libcuda.so")))
        (self.folder / "libcuda.so").symlink_to("libcuda.so.1")
        env = dict.fromkeys(("TRITON_LIBCUDA_PATH", "LD_LIBRARY_PATH"), str(self.folder))
        env["TRITON_CUDACRT_PATH"] = str(next(stubs.glob("**/include/cuda.h")).parent)
        code = """
            from triton.backends.nvidia.driver import CudaLauncher, CudaUtils
            assert CudaUtils().load_binary
            kernel = k.build()
            assert CudaLauncher(kernel.src, kernel.metadata).launch
        """
        return code, env

    def test_warm_folder_may_be_read_only(self):
        code, env = self.launch_prepare()
        env["TRITON_CACHE_DIR"] = str(self.folder / "warm")
        self.python(code, None, env=env)
        self.call("chmod", "-R", "a-w", "warm")
        self.addCleanup(self.call, "chmod", "-R", "u+w", "warm")
        setpriv = ("setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override")
        python = (*(() if os.getuid() else setpriv), test_triton.PYTHON)
        code += """
            import multiprocessing
            os.wait() if os.fork() else sys.exit()
            assert all(map(os.path.exists, kernel.metadata_group.values()))
            worker = multiprocessing.get_context("fork").Process(target=k.build)
            worker.start()
            worker.join()
        """
        for counts in ((1, 1, 0), (2, 0, 0)):
            run = self.python(code, "--summary", python=python, env=env)
            self.assertEqual(summary_rows(run.stderr)["triton"], counts)
        self.assertEqual([*self.folder.glob("warm/*-kcache"), *self.temp.iterdir()], [])

    def test_launcher_is_built_once_for_each_c_compiler(self):
        code, env = self.launch_prepare()
        for remark, counts, builds in (
            ("a", (0, 2, 0), 2),
            ("a", (2, 0, 0), 2),
            ("b", (0, 2, 0), 4),
        ):
            script = f'#!/bin/sh\necho {remark} >>builds\nexec {shutil.which("gcc")} "$@"\n'
            run = self.python(
                code, "--summary", env={**env, "CC": str(self.write("cc", script, 0o755))}
            )
            self.assertEqual(summary_rows(run.stderr)["triton-launcher"], counts)
            self.assertEqual(len(self.read("builds").split()), builds)

    def test_tritons_hash_is_its_own_and_follows_its_files(self):
        code = """
            homes = (triton.runtime.cache, triton.compiler.compiler)
            print(next(home for home in homes if hasattr(home, "triton_key")).triton_key())
        """
        package = self.python("print(triton.__path__[0], end='')", None).stdout
        self.call("cp", "-rs", package, "triton")
        keys = []
        for counts in ((0, 1, 0), (1, 0, 0), (0, 1, 0)):
            if len(keys) == 2:
                edited = self.folder / "triton/language/standard.py"
                text = edited.read_text()
                edited.unlink()
                edited.write_text(text + "# edited\n")
            run = self.python(code, "--summary")
            self.assertEqual(summary_rows(run.stderr)["triton-hash"], counts)
            self.assertEqual(run.stdout, self.python(code, None).stdout)
            keys.append(run.stdout)
        self.assertEqual(len(set(keys)), 2)

    def test_file_that_inductor_generated_hits_from_any_folder_unless_caches_are_disabled(self):
        text = self.read("triton_kernels.py").decode()
        for outcome, letter, meta in (
            ("compiled", "a", ""),
            ("hit", "b", ""),
            ("bypassed", "c", "{'force_disable_caches': True}\n"),
        ):
            name = "c" + letter * 51
            self.write(f"{letter}/{name}.py", text + meta)
            self.python(f"sys.path.insert(0, '{letter}'); import {name} as m; m.build()")
            self.assertEqual(self.outcomes()[0], outcome)

    def test_knob_that_a_later_release_adds_is_in_the_key_and_so_is_a_plugin(self):
        code = f"""
            later = type(knobs.nvidia).later = knobs.env_bool("LATER")
            later.name = "later"
            {ONE}
        """
        plugin = {"TRITON_PLUGIN_PATHS": str(self.folder / "plugin.so")}
        for outcome, env, content in (
            ("compiled", {}, "a"),
            ("compiled", {"LATER": "1"}, "a"),
            ("compiled", plugin, "a"),
            ("hit", plugin, "a"),
            ("compiled", plugin, "b"),
        ):
            self.write("plugin.so", content)
            self.python(code, env=env)
            self.assertEqual(self.outcomes(), [outcome], env)

    def test_ptxas_is_cached_as_later_releases_call_it(self):
        self.call(self.nvcc, "-ptx", "-arch=sm_90", "k.cu")
        shutil.copy(self.ptxas, self.folder / "ptxas-blackwell")
        words = [
            "./ptxas-blackwell",
            "-lineinfo",
            "-v",
            "--regAllocOptLevel=2",
            "--gpu-name=sm_100a",
            "k.ptx",
            "-o",
            "k.o",
        ]
        for outcome in ("compiled", "hit"):
            self.expect(outcome, "exec", *words)
