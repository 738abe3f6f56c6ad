"""Real Triton under `kcache exec`, with no GPU. KCACHE_TEST_TRITON names its environment."""

import json
import os
import re
import shutil
import tempfile
import textwrap
import unittest
from pathlib import Path

from support import BUILD, KCACHE, ToolTest, readable_bytes, summary_rows

PREFIX = os.environ.get("KCACHE_TEST_TRITON")
PYTHON = f"{PREFIX}/bin/python3"
KERNELS = Path(__file__).parents[1] / "frameworks/triton_kernels.py"
START = """\
import os, shutil, sys
sys.path.insert(0, ".")
import triton, triton.language as tl, triton_kernels as k
from triton import knobs
from triton.backends.nvidia import compiler as nvidia

def fresh(**options):
    shutil.rmtree(knobs.cache.dir, ignore_errors=True)
    return k.build(**options)
"""
ONE = "print(k.digest(k.build()))"


@unittest.skipUnless(PREFIX or os.environ.get("CI"), "scripts/test --all fetches Triton")
class TritonTest(ToolTest):
    def setUp(self):
        super().setUp()
        shutil.copy(KERNELS, self.folder)
        self.env["PATH"] = f"{PREFIX}/bin:{self.env['PATH']}"
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)

    def launch(self, code, *flags, python=(PYTHON,), env=None, **more):
        """Starts a program with an empty Triton cache. The flag None runs it without kcache."""
        self.cache = Path(tempfile.mkdtemp(dir=self.root))
        words = [] if None in flags else [KCACHE, "exec", *flags]
        env = {"TRITON_CACHE_DIR": str(self.cache), **(env or {})}
        return self.start(*words, *python, "-c", START + textwrap.dedent(code), env=env, **more)

    def python(self, *arguments, status=0, **more):
        return self.finish(self.launch(*arguments, **more), status)

    def log(self):
        """Leaves out the lines for Triton's own hash, and for `ptxas --version`."""
        return [line for line in super().log() if not re.search("of --version| triton any ", line)]


class Triton(TritonTest):
    def cache_files(self):
        return {
            path.relative_to(self.cache): path.read_bytes().replace(bytes(self.cache), b"")
            for path in self.cache.glob("*/*")
            if not path.parent.name.endswith("-kcache")
        }

    def test_miss_and_hit_write_the_files_that_triton_writes(self):
        code = """
            signature = dict(a="*fp16", b="*fp16", c="*fp16", m="i32", n="i32", k="i32")
            blocks = dict(BM=64, BN=64, BK=32)
            signature.update(dict.fromkeys(blocks, "constexpr"))
            product = triton.compiler.ASTSource(k.matmul, signature, blocks)
            for kernel in (k.build(), triton.compile(product, k.target()), k.build(arch=80)):
                print(kernel.metadata, list(kernel.asm))
        """
        plain = self.python(code, None)
        files = self.cache_files()
        self.assertEqual(len(files), 3 * 8)
        for outcome, counts in (("compiled", (0, 3, 0)), ("hit", (3, 0, 0))):
            run = self.python(code, "--summary")
            self.assertEqual(run.stdout, plain.stdout)
            self.assertEqual(self.cache_files(), files)
            self.assertEqual(self.outcomes(), [outcome] * 3)
            rows = summary_rows(run.stderr)
            self.assertEqual(list(rows), ["triton-hash", "triton", "total"])
            self.assertEqual(rows["triton"], counts)

        (entry,) = self.kcache_json("ls", "matmul", "-a", "90")
        self.assertIn("triton 3.", self.kcache("show", entry["key"]).stdout)
        for stage in ("ttir", "ttgir", "llir", "ptx", "cubin", "source"):
            self.kcache("get", entry["key"], "--emit", stage, "-o", "out")
            (expected,) = (text for path, text in files.items() if path.name == f"matmul.{stage}")
            self.assertEqual(self.read("out"), expected)
        added = json.loads(self.kcache("get", entry["key"], "--emit", "metadata").stdout)
        self.assertEqual(added["name"], "matmul")
        self.assertRegex(self.kcache("doctor").stdout, r"ok +triton +3\.\d.* caches")

    def test_remote_and_stripped_bundle_have_no_ir_and_still_serve(self):
        code = "print(k.build().asm['cubin'].hex())"
        remote = {"KCACHE_REMOTE": str(self.root / "remote")}
        made = self.python(code, "--tag=run", env=remote).stdout
        self.kcache("export", "whole", "--tag=run")
        self.kcache("export", "b", "--tag=run", "--strip=source,ptx")
        for word in (b"tt.func", b"ptx_kernel"):
            self.assertIn(word, readable_bytes(self.folder / "whole"))
            self.assertNotIn(word, readable_bytes(self.root / "remote"))
            self.assertNotIn(word, readable_bytes(self.folder / "b"))
        self.assertNotIn(b"ld.param", readable_bytes(self.folder / "b"))
        self.log()
        self.assertEqual(self.python(code, env={**self.machine("a"), **remote}).stdout, made)
        self.python(code, env={**self.machine("b"), "KCACHE_SEEDS": "b"})
        self.assertEqual(self.outcomes(), ["remote", "seed"])

    def test_stripped_stage_never_reaches_a_later_run_of_triton_alone(self):
        remote = {"KCACHE_REMOTE": str(self.root / "remote")}
        self.python(ONE, env=remote)
        for name, alone_first in (("warm", True), ("cold", False)):
            own = {"TRITON_CACHE_DIR": str(self.root / name)}
            if alone_first:
                self.python(ONE, None, env=own)
            self.log()
            self.python(ONE, env={**self.machine(f"{name}-store"), **remote, **own})
            self.assertEqual(self.outcomes(), ["remote"])
            self.python("assert 'tt.func' in k.build().asm['ttgir']", None, env=own)

    def test_invalid_setting_does_not_undo_cached_only_mode(self):
        env = {"LD_PRELOAD": str(BUILD / "lib/libkcache-hook.so"), "KCACHE_MAX_SIZE": "much"}
        env.update(KCACHE_CACHED_ONLY="all")
        refused = self.python(ONE, None, env=env, status=1).stderr
        self.assertIn("KCACHE_MAX_SIZE", refused)
        self.assertIn("in cached-only mode", refused)

    def test_tritons_own_folder_serves_nothing_unless_triton_is_skipped(self):
        env = {"TRITON_CACHE_DIR": str(self.root / "kept")}
        edited = f"k.cfg.SCALE = tl.constexpr(3.0)\n{ONE}"
        old = self.python(ONE, None, env=env).stdout
        files = set((self.root / "kept").rglob("*"))
        self.assertEqual(self.python(edited, "--skip=triton", env=env).stdout, old)

        new = self.python(edited, env=env).stdout
        self.assertNotEqual(new, old)
        self.assertEqual(new, self.python(edited, None).stdout)
        self.assertLessEqual(files, set((self.root / "kept").rglob("*")))

    def test_kernel_is_not_swapped_by_another_process_with_the_same_triton_key(self):
        code = f"""
            from triton.compiler import compiler
            def overwritten(src, group, key, original=compiler.CompiledKernel):
                folder = compiler.get_cache_manager(key).cache_dir
                for name in group:
                    with open(os.path.join(folder, name), "w") as file:
                        file.write("another kernel")
                return original(src, group, key)
            compiler.CompiledKernel = overwritten
            {ONE}
        """
        self.assertEqual(self.python(code).stdout, self.python(ONE, None).stdout)

    def test_globals_that_tritons_own_key_misses_are_never_stale(self):
        digests = set()
        for edit in ("", "k.cfg.SCALE = tl.constexpr(3.0)", "k.DTYPE = tl.float16"):
            code = f"{edit}\nkernel = k.build()\nprint(kernel.hash, k.digest(kernel))"
            output = self.python(code).stdout
            self.assertEqual(output, self.python(code, None).stdout)
            digests.add(tuple(output.split()))
        own_keys, codes = map(set, zip(*digests))
        self.assertEqual((len(own_keys), len(codes)), (1, 3))
        self.assertEqual(self.outcomes(), ["compiled"] * 3)

    def test_each_input_is_in_the_key_and_the_log_names_it(self):
        shutil.copy(f"{PREFIX}/bin/ptxas", self.folder)
        code = """
            library = dict(fresh().metadata.extern_libs)["libdevice"]
            fresh(block=256)
            fresh(num_warps=8)
            fresh(arch=80)
            os.environ["DISABLE_LLVM_OPT"] = "1"
            fresh()
            del os.environ["DISABLE_LLVM_OPT"]
            fresh(extern_libs={"libdevice": shutil.copy(library, "copy.bc")})
            with open("copy.bc", "ab") as file:
                file.write(bytes(4))
            fresh(extern_libs={"libdevice": "copy.bc"})
            with open("ptxas", "ab") as file:
                file.write(bytes(4))
            fresh()
            triton.__version__ += "+patched"
            fresh()
        """
        self.python(code, env={"TRITON_PTXAS_PATH": str(self.folder / "ptxas")})
        reasons = [
            "^compiled scale sm_90 .*new: ",
            r"\w \[source: the source changed\]$",
            r"\w \[option: .*added num_warps=8; removed num_warps=4\]$",
            "not for sm_80",
            "added DISABLE_LLVM_OPT=",
            "^hit",
            "added extern_libs=",
            r"\w \[toolchain: .*, ptxas (\w+)\), and this is .*, ptxas (?!\1)",
            r"\w \[toolchain: .*this is triton [\d.]*\+patched",
        ]
        lines = self.log()
        self.assertEqual(len(lines), len(reasons), lines)
        for line, reason in zip(lines, reasons):
            self.assertRegex(line, reason)

    def test_moved_project_hits_only_if_relocatable(self):
        code = "print(k.build().asm['ptx'])"
        shutil.copy(KERNELS, self.write("moved/x", "").parent)
        for flags, outcome in (([], "compiled"), (["--relocatable"], "hit")):
            self.python(code, *flags)
            ptx = self.python(code, *flags, cwd=self.folder / "moved").stdout
            self.assertEqual(self.outcomes(), ["compiled", outcome])
            self.assertEqual("/moved" in ptx, outcome == "compiled")

    def test_eight_ranks_and_their_pools_compile_each_kernel_once(self):
        code = """
            import multiprocessing
            def build(block):
                return k.digest(k.build(block))
            with multiprocessing.get_context("fork").Pool(2) as pool:
                print(pool.map(build, (64, 128)))
        """
        ranks = [self.launch(code) for _ in range(8)]
        self.assertEqual(len({self.finish(rank).stdout for rank in ranks}), 1)
        outcomes = self.outcomes()
        self.assertEqual((outcomes.count("compiled"), len(outcomes)), (2, 16))

    def test_tagged_run_is_served_from_a_seed_and_from_the_remote(self):
        remote = {"KCACHE_REMOTE": str(self.root / "remote")}
        self.python("k.build(64)")
        expected = self.python(ONE, "--tag", "run", env=remote).stdout
        self.kcache("export", "--tag", "run", "run.kcache")
        self.assertIn("2 entries", self.kcache("verify", "run.kcache").stdout)
        for outcome, env in (("seed", {"KCACHE_SEEDS": "run.kcache"}), ("remote", remote)):
            self.kcache("clear", "--all")
            self.log()
            run = self.python(ONE, env={**env, "KCACHE_CACHED_ONLY": "1"})
            self.assertEqual((run.stdout, self.outcomes()), (expected, [outcome]))
        self.assertIn(
            "cannot run", self.kcache("prewarm", "--from-cache", "-a", "80", status=None).stderr
        )

    def test_cached_only_mode_stops_triton(self):
        for env in ({}, {"TRITON_ALWAYS_COMPILE": "1"}):
            run = self.python(ONE, env={**env, "KCACHE_CACHED_ONLY": "1"}, status=1)
            self.assertIn("NotCachedError", run.stderr)

    def test_pythons_own_settings_are_untouched_and_do_not_matter(self):
        self.write("site/sitecustomize.py", "print('my own')")
        self.write("site/kcache.py", "raise SystemExit('the program has its own kcache')")
        env = {"PYTHONPATH": str(self.folder / "site"), "KCACHE_LIBRARY": "/absent"}
        code = f"print(os.environ.get('PYTHONPATH'), sys.path)\n{ONE}"
        ways = ([PYTHON], [PYTHON, "-E"], [PYTHON, "-I"], ["env", "PYTHONPATH=", PYTHON])
        for python in ways:
            run = self.python(code, python=python, env=env)
            plain = self.python(code, None, python=python, env=env)
            self.assertEqual((run.stdout, run.stderr), (plain.stdout, plain.stderr))
        self.assertEqual(self.outcomes(), ["compiled", "hit", "hit", "hit"])

        words = [PYTHON, "-c", "import sys; print(sorted(sys.modules), sys.meta_path[0])"]
        without_address = re.compile(" at 0x.*")
        plain, hooked = (self.call(*first, *words).stdout for first in ([], [KCACHE, "exec"]))
        self.assertEqual(without_address.sub("", hooked), without_address.sub("", plain))

    def test_skip_or_a_broken_cache_leaves_triton_to_itself(self):
        expected = self.python(ONE, "--skip", "triton").stdout
        self.assertRegex(self.log()[0], r"^compiled \S+\.ptx ")
        for env in ({"KCACHE_SOCKET": "absent"}, {"KCACHE_DIR": "/proc/absent"}):
            self.assertEqual(self.python(ONE, env=env).stdout, expected)
        python = ["env", "KCACHE_MAX_SIZE=junk", PYTHON]
        self.assertEqual(self.python(ONE, python=python).stdout, expected)

    def test_compile_error_is_tritons_own(self):
        code = """
            @triton.jit
            def broken(x):
                tl.store(x, tl.inline_asm_elementwise("junk $0;", "=r", [], tl.int32, True, 1))
            triton.compile(triton.compiler.ASTSource(broken, {"x": "*i32"}), k.target())
        """
        self.write("broken.py", START + textwrap.dedent(code))
        error = self.python("import broken", status=1).stderr
        self.assertIn("PTXASError", error)
        self.assertNotIn("CompileError", error)
        self.assertEqual((self.outcomes(), self.kcache_json("ls", "scale")), (["failed"], []))

    def test_debugging_and_extended_pipelines_run_as_they_would_have(self):
        self.write("ptxas", f'#!/bin/sh\nexec {PREFIX}/bin/ptxas "$@"\n', 0o755)
        self.write("options", "-O3\n")
        code = """
            from unittest import mock
            from triton.runtime.cache import FileCacheManager
            Backend = nvidia.CUDABackend
            knobs.propagate_env = False
            knobs.cache.dump_dir, knobs.cache.override_dir = "dump", "override"
            triton.compiler.compiler.get_sass = lambda cubin: ""

            def show(kernel):
                print(k.digest(kernel))

            def with_patch(owner, name, value):
                before = getattr(owner, name)
                setattr(owner, name, value)
                show(fresh())
                setattr(owner, name, before)

            class Manager(FileCacheManager):
                def put(self, data, name, binary=True):
                    print(name, type(data))
                    return super().put(data, name, binary)

            def stages_extend(backend, stages, *arguments):
                lower = stages["ttgir"]
                stages["ttgir"] = lambda module, data: print(type(module)) or lower(module, data)

            kernel = fresh()
            with_patch(knobs.cache, "manager_class", Manager)
            with_patch(knobs.compilation, "dump_ir", True)
            print(sorted(name for _, _, names in os.walk("dump") for name in names))
            with_patch(knobs.compilation, "override", True)
            with_patch(knobs.nvidia, "dump_nvptx", True)
            with mock.patch.dict(os.environ, MLIR_ENABLE_TIMING="1"):
                show(fresh())
            with open("edited.ptx", "w") as file:
                file.write("// edited\\n" + kernel.asm["ptx"])
            show(fresh(ir_override="edited.ptx"))
            show(fresh(ptx_options="--options-file=options"))
            add_stages, make_ptx = Backend.add_stages, Backend.make_ptx
            with_patch(Backend, "add_stages", lambda *all: add_stages(*all) or stages_extend(*all))
            with_patch(Backend, "make_ptx", lambda *all: "// mine\\n" + make_ptx(*all))
            with_patch(nvidia, "ptx_get_version", lambda version: 84)
            optimize, llvm = nvidia.llvm.optimize_module, nvidia.llvm
            with_patch(llvm, "optimize_module", lambda m, _, *r: optimize(m, llvm.OPTIMIZE_O0, *r))
            knobs.nvidia.ptxas = "./ptxas"
            show(fresh())
            if hasattr(knobs.runtime, "add_stages_inspection_hook"):
                with_patch(knobs.runtime, "add_stages_inspection_hook", stages_extend)
        """
        self.assertEqual(self.python(code).stdout, self.python(code, None).stdout)
        lines = [line for line in self.log() if ".ptx " not in line]
        reasons = [
            "compiled scale",
            "cache.manager_class",
            "compilation.dump_ir",
            "compilation.override",
            "nvidia.dump_nvptx",
            "MLIR_ENABLE_TIMING",
            "ir_override",
            "options for ptxas name a file",
            "handles Triton's stages itself",
            *["replaced a part of Triton's backend"] * 3,
            "is a script",
            "add_stages_inspection_hook",
        ]
        self.assertGreaterEqual(len(lines), len(reasons) - 1, lines)
        for line, reason in zip(lines, reasons):
            self.assertIn(reason, line)

    def test_flags_that_llvm_keeps_never_reach_an_entry_without_them(self):
        code = """
            os.environ["DISABLE_LLVM_OPT"] = "disable-lsr"
            fresh()
            del os.environ["DISABLE_LLVM_OPT"]
            fresh()
        """
        self.python(code)
        first, second = (line for line in self.log() if ".ptx " not in line)
        self.assertRegex(first, "^compiled")
        self.assertRegex(second, "^bypassed .*an earlier DISABLE_LLVM_OPT")

    def test_exception_from_a_signal_handler_reaches_the_program(self):
        code = """
            import signal
            def stop(*arguments):
                raise ValueError("too slow")
            signal.signal(signal.SIGUSR1, stop)
            def interrupt(frame, event, argument):
                if event == "call" and frame.f_code.co_name == "memoize":
                    signal.raise_signal(signal.SIGUSR1)
            sys.setprofile(interrupt)
            k.build()
        """
        self.assertIn("ValueError: too slow", self.python(code, status=1).stderr)

    def test_miss_in_cached_only_mode_reaches_a_parent_that_lacks_triton(self):
        code = """
            import multiprocessing
            def build():
                import triton_kernels
                triton_kernels.build()
            multiprocessing.get_context("fork").Pool(1).apply_async(build).get(60)
        """
        env = {"KCACHE_CACHED_ONLY": "1", "TRITON_CACHE_DIR": str(self.root / "triton")}
        run = self.kcache("exec", PYTHON, "-c", textwrap.dedent(code), env=env, status=1)
        self.assertRegex(run.stderr, "RuntimeError: .*not cached")

    def test_interpreter_mode_compiles_nothing(self):
        code = "print(type(k.scale).__name__)"
        self.write(
            "site/numpy.py",
            "from unittest.mock import MagicMock\ndef __getattr__(name): return MagicMock()",
        )
        env = {"TRITON_INTERPRET": "1", "PYTHONPATH": "site"}
        self.assertEqual(self.python(code, env=env).stdout, "InterpretedFunction\n")
        self.assertEqual(self.log(), [])

    def test_doctor_warns_of_a_triton_that_kcache_does_not_know(self):
        self.write("site/triton/__init__.py", "__version__ = '3.2.0'\n")
        report = self.kcache("doctor", env={"PYTHONPATH": "site"}).stdout
        self.assertRegex(report, r"warning +triton +3.2.0 in .* only its calls of ptxas")
