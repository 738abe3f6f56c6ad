"""What cannot be made again, which is added binaries and labels, goes only when it is named."""

import re
import shutil

from support import BUILD, ToolTest, await_true, needs_hook


class Loss(ToolTest):
    def compile(self, value, *flags, **more):
        self.write("v.cu", f'extern "C" __global__ void k(int *p) {{ *p = {value}; }}\n')
        return self.kcache_json("compile", "v.cu", "-a", "90", *flags, **more)[0]["key"]

    def add(self, value, *flags, **more):
        """Adds a cubin that another machine made, and returns its key."""
        self.compile(value, "-o", "v.cubin", env=self.machine("vendor"))
        return self.kcache_json("add", "v.cubin", "-a", "90", *flags, **more)[0]["key"]

    def held(self, *words, **more):
        return {each["key"]: each["labels"] for each in self.kcache_json("ls", *words, **more)}

    def test_clear_and_gc_leave_added_and_labelled_entries(self):
        kept = {self.add(1): [], self.add(2, "--label=moved"): []}
        kept[self.compile(3, "--label=moved")] = ["moved"]
        for words in (["clear"], ["gc", "--max-size=0"], ["gc", "--max-age=1ms"]):
            self.compile(4)
            self.kcache(*words)
            self.assertEqual(self.held(), kept, words)
        self.kcache("clear", "--all")
        self.assertEqual(self.held(), {})

    def test_eviction_leaves_an_added_entry(self):
        self.env["KCACHE_MAX_SIZE"] = "256K"
        key = self.add(1)
        for number in range(12):
            numbers = ",".join(str(pow(7, number * 9000 + i, 1 << 31)) for i in range(4000))
            self.write("big.cu", f"__device__ int table[] = {{{numbers}}};\n")
            self.kcache("compile", "big.cu", "-a", "90")
        self.assertGreater(self.stats()["evictions"], 0)
        self.assertIn(key, self.held())

    def test_rm_of_a_label_leaves_the_entry_to_its_other_labels(self):
        key = self.compile(1, "--label=staging")
        self.compile(1, "--label=production")
        self.assertIn("has the label", self.kcache("rm", "v.cu", status=1).stderr)
        self.kcache("rm", "@staging")
        self.assertEqual(self.held(), {key: ["production"]})
        self.kcache("rm", "@production")
        self.assertEqual(self.held(), {})

    def test_import_moves_a_label_only_with_replace(self):
        theirs = self.compile(1, "--label=gemm")
        self.kcache("export", "b.kcache", "--all")
        self.kcache("clear", "--all")
        ours = self.add(2, "--label=gemm")
        self.assertIn("@gemm", self.kcache("import", "b.kcache", status=1).stderr)
        self.assertEqual(self.held(), {ours: ["gemm"]})
        self.assertIn("moved @gemm", self.kcache("import", "b.kcache", "--replace").stdout)
        self.assertEqual(self.held(), {ours: [], theirs: ["gemm"]})

    def test_file_is_overwritten_only_if_nothing_in_it_is_lost(self):
        self.write("m.yaml", "{archs: sm_90, kernels: [{source: k.cu, label: k}]}")
        self.write("notes.txt", "mine")
        self.add(1, "--label=vendor")
        self.compile(2, "--label=other")
        self.kcache("export", "b.kcache", "--label=vendor")
        before = self.read("b.kcache")
        for words, status in (
            (["export", "b.kcache", "--label=other"], 1),
            (["prewarm", "m.yaml", "-o", "b.kcache", "--depfile=b.d"], 1),
            (["get", "@other", "-a", "90", "-o", "b.kcache"], 1),
            (["export", "notes.txt", "--all", "--replace"], 2),
            (["prewarm", "m.yaml", "-o", "notes.txt"], 2),
        ):
            self.kcache(*words, status=status)
            self.assertEqual((self.read("b.kcache"), self.read("notes.txt")), (before, b"mine"))
        self.assertFalse((self.folder / "b.d").exists())
        self.kcache("export", "b.kcache", "--all")
        self.kcache("export", "b.kcache", "--label=other", "--replace")
        self.assertEqual(list(self.held("b.kcache").values()), [["other"]])

    def test_same_command_builds_its_bundle_again(self):
        for value, labels in enumerate((["a", "b"], ["a"])):
            self.write("value.h", f"#define VALUE {value}\n")
            kernels = ", ".join(f"{{source: k.cu, label: {label}}}" for label in labels)
            self.write("m.yaml", f"{{archs: sm_90, kernels: [{kernels}]}}")
            self.kcache("prewarm", "m.yaml", "-o", "b.kcache")
            self.assertEqual(list(self.held("b.kcache").values()), [labels])
            self.compile(value, "--label=c")
            self.kcache("export", "c.kcache", "--label=c")

    @needs_hook
    def test_label_is_synced_before_its_command_returns(self):
        trace = self.root / "trace"
        strace = ["strace", "-fy", "-s70000", "-etrace=pwrite64,fsync,fdatasync", f"-o{trace}"]
        daemon = self.start(*strace, BUILD / "bin/kcached")
        await_true(lambda: self.kcache_json("status", status=None)[0]["running"])
        self.compile(1)
        for label, store in (("by-add", self.add), ("by-compile", self.compile)):
            for name in (label, f"{label}-on-a-hit"):
                store(2, f"--label={name}")
                later = trace.read_text().split(name, 1)[1]
                self.assertTrue(re.search(r"sync\(\d+<[^>]*store\.db-wal", later), name)
        self.kcache("stop")
        self.finish(daemon)

    def test_entry_that_another_host_removed_can_be_added_again(self):
        self.env["KCACHE_MIRROR"] = str(self.root / "mirror")
        key = self.add(1)
        other = self.machine("other")
        self.assertEqual(self.held(env=other), {key: []})
        self.kcache("rm", key, env=other)
        self.assertEqual(self.held(), {})
        self.kcache("add", "v.cubin", "-a", "90")
        self.assertEqual(self.held(env=other), {key: []})

    @needs_hook
    def test_labels_and_added_entries_follow_a_shared_home_to_the_next_host(self):
        (self.root / "NFS").mkdir()
        home = {
            "KCACHE_DIR": str(self.root / "NFS"),
            "LD_PRELOAD": str(BUILD / "tests/libnetwork_home.so"),
        }

        def host_change():
            local = self.kcache_json("status", env=home)[0]["dir"]
            self.assertNotIn("NFS", local)
            self.kcache("stop", env=home)
            shutil.rmtree(local)

        kept = {self.add(1, env=home): [], self.add(2, "--label=vendor", env=home): ["vendor"]}
        cubin = self.read("v.cubin")
        self.compile(3, "--label=gone", env=home)
        self.compile(4, "--label=moved", env=home)
        host_change()
        self.kcache("get", "@vendor", "-a", "90", "-o", "got.cubin", env=home)
        self.assertEqual(self.read("got.cubin"), cubin)
        self.kcache("rm", "@gone", "-a", "90", env=home)
        kept[self.compile(5, "--label=moved", env=home)] = ["moved"]
        host_change()
        self.assertEqual(self.held(env=home), kept)
        host_change()

    def test_depfile_overwrites_no_input_and_no_output(self):
        self.write("m.yaml", "archs: [sm_90]\nkernels:\n  - source: k.cu\n")
        compile = ("compile", "k.cu", "-a", "90", "-o", "k.ptx")
        self.kcache(*compile)
        for words, names in (
            (compile, ("k.cu", "./value.h", "k.ptx")),
            (("prewarm", "m.yaml", "-o", "new.kcache"), ("m.yaml", "k.cu")),
        ):
            for name in names:
                before = self.read(name)
                refusal = self.kcache(*words, "--depfile", name, status=1)
                self.assertIn("--depfile would overwrite", refusal.stderr)
                self.assertEqual(self.read(name), before)
