"""Real torch.compile under `kcache exec`, on the processor. KCACHE_TEST_TORCH says where."""

import json
import os
import re
import shutil
import tempfile
import textwrap
import unittest
from collections import Counter
from pathlib import Path

from support import BUILD, KCACHE, ToolTest, readable_bytes

PREFIX = os.environ.get("KCACHE_TEST_TORCH")
EDITS = Path(__file__).parents[1] / "frameworks/torch_edits.py"
START = """\
import os, torch
from torch._dynamo.utils import counters
from torch._inductor import config

def step(x):
    return (x * 2).sum()  # a private remark

def run(size=8, **options):
    x = torch.ones(size, requires_grad=True)
    y = torch.compile(step, **options)(x)
    y.backward()
    assert y.item() == 2 * size and x.grad.tolist() == [2] * size
"""
STORED = {"compiled step": 1, "compiled step.forward": 1, "compiled step.backward": 1}


def served(outcome):
    return {name.replace("compiled", outcome): 1 for name in STORED}


@unittest.skipUnless(PREFIX or os.environ.get("CI"), "scripts/test --all fetches PyTorch")
class Inductor(ToolTest):
    """The tests share PyTorch's folder, so it is warm, and g++ compiles each kernel only once."""

    @classmethod
    def setUpClass(cls):
        cls.own = tempfile.mkdtemp(prefix="inductor-", dir=BUILD)
        cls.addClassCleanup(shutil.rmtree, cls.own)

    def setUp(self):
        super().setUp()
        self.env["PATH"] = f"{PREFIX}/bin:{self.env['PATH']}"
        self.env.update(TORCHINDUCTOR_CACHE_DIR=self.own, TMPDIR=self.own, OMP_NUM_THREADS="1")
        self.env["KCACHE_SKIP"] = "gcc"
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)

    def python(self, code, *flags, python=("python3",), name="train.py", **more):
        path = self.write(name, START + textwrap.dedent(code))
        return self.call(KCACHE, "exec", *flags, *python, path, **more)

    def results(self):
        """Counts the lines of the log by outcome and name, but for the misses."""
        lines = (line.split() for line in self.log())
        return Counter(" ".join(words[:2]) for words in lines if words[0] != "missed")

    def test_every_edit_gives_the_new_value_and_only_its_layer_is_refused(self):
        windows = []
        for factor in (2, 3, 2):
            values = json.loads(self.kcache("exec", "python3", EDITS, factor).stdout)
            self.assertEqual(values, dict.fromkeys(values, factor))
            results = self.results()
            windows.append(results["hit plain_with_windows_of_one_tensor"])
        self.assertEqual(windows, [0, 1, 1])
        self.assertEqual([name for name in results if name.startswith("compiled")], [])
        for name in (
            "plain",
            "plain_beside_custom_operators",
            "plain_afterwards",
            "pass_with_uuid",
        ):
            self.assertEqual((results[f"hit {name}"], results[f"bypassed {name}"]), (1, 0), name)
        for name in ("custom_backward", "composite_operator", "patched_operator", "tensor_class"):
            self.assertEqual((results[f"hit {name}.forward"], results[f"bypassed {name}"]), (1, 1))
        self.assertEqual(results["bypassed custom_lowering"], 2)

    def test_tagged_run_starts_from_a_seed_and_a_remote_that_hold_no_source(self):
        (self.folder / "remote").mkdir()
        remote = {"KCACHE_REMOTE": str(self.folder / "remote")}
        self.python("run()", "--tag", "run", env={**remote, "TORCH_TOKEN": "a private token"})
        self.assertEqual(self.results(), STORED)
        self.assertIn(
            "inductor-graph PyTorch 2.",
            self.kcache("show", self.kcache_json("ls", "step.forward")[0]["key"]).stdout,
        )
        self.kcache("export", "--tag", "run", "--strip=source", "run.kcache")
        for place in ("run.kcache", "remote"):
            content = readable_bytes(self.folder / place)
            self.assertIn(b"async_compile", content)
            self.assertEqual(re.findall(rb"a private \w+|train\.py", content), [])

        code = "run(); assert counters['aot_autograd']['autograd_cache_hit'] == 1"
        new = {"TORCHINDUCTOR_CACHE_DIR": str(self.root / "new"), "KCACHE_CACHED_ONLY": "1"}
        for outcome, env in (("seed", {"KCACHE_SEEDS": "run.kcache", **new}), ("remote", remote)):
            self.python(code, name=f"{outcome}/moved.py", env={**self.machine(outcome), **env})
            self.assertEqual(self.results(), served(outcome))

    def test_rank_is_never_served_the_graph_of_another_ranks_shard(self):
        code = """
            from torch.distributed.tensor import DTensor, Replicate, Shard, init_device_mesh
            from torch.testing._internal.distributed.fake_pg import FakeStore
            rank = int(os.environ["RANK"])
            torch.distributed.init_process_group("fake", rank=rank, world_size=2, store=FakeStore())
            mesh = init_device_mesh("cpu", (2,))
            whole = DTensor.from_local(torch.arange(4), mesh, [Replicate()])
            shard = torch.compile(lambda x: x.redistribute(placements=[Shard(0)]).to_local() * 1)
            print(shard(whole).tolist())
        """
        for rank, shard in enumerate(("[0, 1]\n", "[2, 3]\n")):
            self.assertEqual(self.python(code, env={"RANK": str(rank)}).stdout, shard)

    def test_graphs_with_other_guards_are_kept_side_by_side_and_an_evicted_one_is_made_again(self):
        code = """
            for size in (8, 2**31):
                torch._dynamo.reset()
                x = torch.ones(1).expand(size)
                y = torch.compile(lambda x: x[-9:] * 2, dynamic=True)(x)
                assert y.sum() == 2 * min(size, 9)
        """
        self.python(code)
        self.assertEqual(self.results()["compiled <lambda>"], 2)
        self.python(code)
        self.assertEqual({name.split()[0] for name in self.results()}, {"hit"})

        graphs = self.kcache_json("ls", "*.forward")
        self.kcache("rm", *(graph["key"] for graph in graphs))
        self.python(code)
        self.assertEqual(self.results()["compiled <lambda>.forward"], len(graphs))
        self.assertEqual(self.stats()["entries"], len(graphs) + 2)

    def test_compiles_that_wait_for_their_backward_passes_keep_their_own_keys(self):
        code = """
            x, outputs = torch.ones(8, 8, requires_grad=True), []
            product = torch.compile(lambda x: x @ x)
            for name in os.environ["TYPES"].split():
                with torch.autocast("cpu", getattr(torch, name)):
                    outputs.append(product(x))
                assert outputs[-1].dtype == getattr(torch, name)
            for output in outputs:
                output.sum().backward()
        """
        for types in ("bfloat16 float16", "float16 bfloat16"):
            self.log()
            self.python(code, env={"TYPES": types})
        self.assertEqual(self.results()["hit <lambda>"], 2)

    def test_ranks_compile_a_graph_once_and_do_not_deadlock_in_a_collective(self):
        code = """
            import torch.distributed as dist
            from torch._inductor.custom_graph_pass import CustomGraphPass

            class Meeting(CustomGraphPass):
                def __call__(self, graph):
                    with torch._subclasses.fake_tensor.unset_fake_temporarily():
                        dist.all_reduce(torch.ones(1))

                def uuid(self):
                    return "meeting"

            def meet(x):
                return x * 2

            dist.init_process_group("gloo")
            x = torch.ones(8, requires_grad=True)
            dist.barrier()
            y = torch.compile(step)(x)
            dist.barrier()
            y.backward()
            with config.patch(post_grad_custom_post_pass=Meeting()):
                assert torch.compile(meet)(torch.ones(8))[0] == 2
            dist.destroy_process_group()
        """
        torchrun = [
            "torchrun",
            "--nproc-per-node=3",
            "--rdzv-backend=c10d",
            "--rdzv-endpoint=127.0.0.1:0",
            "--local-addr=127.0.0.1",
        ]
        self.python(code, python=torchrun, env={"GLOO_SOCKET_IFNAME": "lo"})
        results = self.results()
        for graph in ("step.forward", "step.backward"):
            self.assertEqual((results[f"compiled {graph}"], results[f"hit {graph}"]), (1, 2))
        self.assertEqual(results["bypassed meet.forward"], 3)
        self.assertEqual(self.kcache_json("ls", "meet"), [])

    def test_programs_own_caches_and_settings_are_respected(self):
        code = """
            from torch._inductor import remote_cache

            def hits(function=torch.mm, size=2):
                torch._dynamo.reset()
                counters.clear()
                torch.compile(function)(torch.ones(size, size), torch.ones(size, size))
                return counters["inductor"]["fxgraph_cache_hit"]

            def forget():
                assert os.system(f"{os.environ['COMMAND']} clear") == 0

            with config.patch(force_disable_caches=True):
                assert (hits(), hits()) == (0, 0)
            assert not os.path.exists(os.environ["KCACHE_LOG"])

            assert (hits(), hits()) == (0, 1)
            artifacts, _ = torch.compiler.save_cache_artifacts()
            forget()
            torch.compiler.load_cache_artifacts(artifacts)
            assert hits() == 1

            values = {}
            class Backend(dict):
                get, put = values.get, values.__setitem__
            remote_cache.RemoteFxGraphCache.backend_override_cls = Backend
            with config.patch(fx_graph_remote_cache=True):
                assert hits(size=3) == 0 and values
                forget()
                assert hits(size=3) == 1
        """
        self.python(code, env={"COMMAND": KCACHE})

    def test_cached_only_mode_stops_inductor_and_skip_gives_it_back(self):
        cached_only = {"KCACHE_CACHED_ONLY": "1"}
        messages = self.python("run()", "--summary", env=cached_only, status=1).stderr
        self.assertIn("Inductor has no graph for step", messages)
        self.assertRegex(messages, r"inductor-graph +0 +1 .*1 failed")
        self.log()
        self.python("run()", "--skip=inductor,gcc", env=cached_only)
        self.assertEqual(self.log(), [])

    def test_release_with_other_seams_runs_as_it_would_and_the_summary_says_so(self):
        code = """
            import sys, types, torch
            other = sys.modules["torch._inductor.codecache"] = types.ModuleType("codecache")
            other.FxGraphCache = type("FxGraphCache", (), {})
            import colorsys
            print("ran", [name for name in vars(other.FxGraphCache) if name[0] != "_"])
        """
        run = self.kcache("exec", "--summary", "python3", "-c", textwrap.dedent(code))
        self.assertEqual(run.stdout, "ran []\n")
        self.assertIn("does not understand this release of torch._inductor.codecache", run.stderr)
