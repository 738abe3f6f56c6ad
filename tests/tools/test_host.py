"""The host's compilers and every kind of link give what the plain tool gives."""

import re
import shutil
from collections import Counter
from pathlib import Path

from support import ARCH, KCACHE, ToolTest

MAIN = '#include <stdio.h>\nint f(void);\nint main(void) { printf("%d", f()); }\n'


class Host(ToolTest):
    def setUp(self):
        super().setUp()
        self.write("main.c", MAIN)
        self.write("f.c", '#include "value.h"\nint f(void) { int unused; return VALUE; }\n')

    def archive(self, name, value):
        self.write("member.c", f"int f(void) {{ return {value}; }}")
        self.call("gcc", "-c", "member.c")
        (self.folder / name).parent.mkdir(exist_ok=True)
        self.call("ar", "rcD", name, "member.o")

    def test_each_step_matches_the_plain_tool_with_its_mode(self):
        self.write("objects.rsp", "main.o f.o\r\n")
        self.call("gcc", "-c", "main.c")
        for tool in ("gcc", "clang"):
            for outputs, line in (
                ("f.o f.d", "-Wall -O2 -fPIC -MMD -MP -c f.c"),
                ("x.o deps", "-g -MD -MT all -MF deps -x c++ -c f.c -ox.o"),
                ("a.out", "main.c f.c"),
                ("libf.so", "-shared f.o -o libf.so"),
                ("app link.d", "main.o f.o -Wl,--dependency-file=link.d -o app"),
                ("gold", "-fuse-ld=gold main.o @objects.rsp -Wl,-z,muldefs -o gold"),
                ("both.o", "-r main.o f.o -o both.o"),
            ):
                results = []
                for outcome in (None, "compiled", "hit"):
                    paths = [self.folder / name for name in outputs.split()]
                    for path in paths:
                        path.unlink(missing_ok=True)
                    words = [tool, *line.split()]
                    run = self.expect(outcome, *words) if outcome else self.call(*words)
                    files = [(path.read_bytes(), path.stat().st_mode) for path in paths]
                    results.append((run.stdout, run.stderr, files))
                self.assertEqual(results, results[:1] * 3, words)

    def test_link_depends_on_every_archive_and_script_that_it_read_or_looked_for(self):
        self.call("gcc", "-c", "main.c")
        (self.folder / "first").mkdir()

        def link(outcome, printed, note=""):
            self.expect(outcome, "gcc", "main.o", "-Lfirst", "-Lsecond", "-lf", note=note)
            self.assertEqual(self.call("./a.out").stdout, printed)

        self.archive("second/libf.a", 1)
        link("compiled", "1")
        link("hit", "1")
        self.archive("second/libf.a", 2)
        link("compiled", "2", "second/libf.a changed")
        self.archive("three.a", 3)
        self.archive("four.a", 4)
        self.write("first/libf.so", "INPUT(three.a)")
        link("compiled", "3", "first/libf.so")
        self.write("first/libf.so", "INPUT(four.a)")
        link("compiled", "4")
        self.archive("four.a", 5)
        link("compiled", "5")

    def test_nvcc_links_device_code_and_builds_in_one_step(self):
        self.write("main.cpp", MAIN)
        self.write("f.cu", "__global__ void k() {}\nint f() { return 7; }")
        self.call("nvcc", ARCH, "-dc", "f.cu")
        for outcome in ("compiled", "hit"):
            self.expect(outcome, "nvcc", ARCH, "-dlink", "f.o")
            self.expect(outcome, "nvcc", ARCH, "main.cpp", "f.o", "-o", "two")
            self.expect(outcome, "nvcc", ARCH, "main.cpp", "f.cu", "-o", "one")
            self.expect(outcome, "nvcc", ARCH, "--optix-ir", "f.cu")
            self.assertEqual([self.call(name).stdout for name in ("./one", "./two")], ["7", "7"])
            for name in ("one", "two", "a_dlink.o", "f.optixir"):
                (self.folder / name).unlink()

    def test_failed_link_matches_the_plain_one(self):
        self.call("gcc", "-c", "main.c")
        plain = self.call("gcc", "main.o", status=1)
        self.assertEqual(self.expect("failed", "gcc", "main.o", status=1).stderr, plain.stderr)
        self.assertFalse((self.folder / "a.out").exists())

    def test_old_output_fares_as_with_the_plain_tool(self):
        self.write("bad.c", "bad")
        for tool in ("gcc", "clang"):
            for words in ("-c f.c", "-c bad.c", "main.c f.c", "bad.c", "main.c", "-c -fbogus f.c"):
                modes = []
                for launcher in ([], [KCACHE]):
                    old = self.write("old.o", "old", 0o600)
                    self.call(*launcher, tool, *words.split(), "-o", old, status=None)
                    modes.append(old.exists() and old.stat().st_mode)
                self.assertEqual(modes[0], modes[1], (tool, words))

    def test_clangs_report_of_a_crash_stays(self):
        self.write("crash.c", "#pragma clang __debug parser_crash\n")
        messages = self.kcache("clang", "-c", "crash.c", status=None).stderr
        self.assertTrue(Path(re.search(r"\S+\.sh$", messages, re.MULTILINE)[0]).exists())

    def test_output_folder_that_was_missing_once_is_still_searched_for_headers(self):
        self.write("a.c", "#include <value.h>\nint main(void) { return VALUE % 10; }\n")
        words = ("gcc", "-Ibuild", "-I.", "a.c", "-o", "build/a")
        self.expect("bypassed", *words, status=1)
        self.write("build/value.h", "#define VALUE 2\n")
        self.expect("compiled", *words)
        self.call("build/a", status=2)

    def test_plugin_is_a_dependency_however_its_process_ends(self):
        for name in ("first", "second"):
            say = f'int puts(); __attribute__((constructor)) void say() {{ puts("{name}"); }}'
            self.call("gcc", "-shared", "-fPIC", self.write("plugin.c", say), "-o", "plugin.so")
            for outcome in ("compiled", "hit"):
                run = self.expect(outcome, "clang", "-fplugin=./plugin.so", "-c", "f.c")
                self.assertEqual(run.stdout, f"{name}\n")

    def test_path_in_the_name_of_a_data_symbol_ties_the_entry(self):
        for name in ("first-folder", "second-folder"):
            data = self.write(f"{name}/data.bin", "data")
            words = ("gcc", "-r", "-nostdlib", "-Wl,-b,binary", data, "-o", "data.o")
            self.kcache(*words, cwd=data.parent, env={"PWD": str(data.parent)})
            self.assertIn(name.replace("-", "_").encode(), self.read(f"{name}/data.o"))

    def test_clang_still_refuses_an_outdated_precompiled_header(self):
        header = self.write("all.h", '#include "value.h"')
        self.write("a.c", "int a = VALUE;")
        for flag in ("-O0", "-gmodules"):
            self.call("clang", flag, "-x", "c-header", header, "-o", "pch")
            words = ("clang", flag, "-include-pch", "pch", "-c", "a.c")
            self.expect("compiled", *words, note="not stored")
            self.write("value.h", f"#define VALUE 2 /* {flag} */\n")
            self.assertIn("has been modified", self.kcache(*words, status=1).stderr)

    def test_preprocessor_beside_the_compile_has_no_effect(self):
        source = self.folder / "f.c"
        self.write("f.d", "mine")
        self.write("flags", "-MMD")
        self.kcache("gcc", "@flags", "-c", source, "-o", "other.o")
        self.assertEqual(self.read("f.d"), b"mine")
        self.kcache("gcc", "-c", source, env={"DEPENDENCIES_OUTPUT": "rules"})
        self.assertEqual(self.read("rules").count(b"f.o:"), 1)
        piped = self.write("piped.c", "int a = PIPED;")
        for number in range(8):
            define = f"echo '#define PIPED {number}'"
            self.call("bash", "-c", f"{KCACHE} gcc -include <({define}) -c {piped}")
            self.call("bash", "-c", f"{define} | {KCACHE} gcc -include /dev/stdin -c {piped}")

    def test_other_program_named_cc_is_left_alone(self):
        program = self.write("cc.c", 'int puts(); int main(void) { puts("components"); }')
        self.call("gcc", program, "-o", "cc")
        self.assertEqual(self.kcache("exec", "./cc", "-c", "f.c").stdout, "components\n")
        self.assertEqual(self.log(), [])

    def test_ccaches_variable_picks_the_compiler_only_where_ccache_runs(self):
        env = {"CCACHE_COMPILER": "clang", "CCACHE_DIR": str(self.root / "ccache")}
        for launcher in (["exec"], []):
            self.kcache(*launcher, "ccache", "gcc", "-c", "f.c", env=env)
            self.assertIn(b"clang version", self.read("f.o"))
        (self.temp / "gcc").symlink_to(KCACHE)
        env["PATH"] = f"{self.temp}:{self.env['PATH']}"
        self.expect("compiled", "nvcc", "-c", "f.c", env=env)

    def test_program_with_the_address_sanitizer_starts(self):
        self.write("a.c", "int main(int count, char **_) { char a[1] = {0}; return a[count - 1]; }")
        self.call("gcc", "-fsanitize=address", "a.c")
        self.kcache("exec", "./a.out")
        self.assertIn("buffer-overflow", self.kcache("exec", "./a.out", "x", status=1).stderr)

    def test_pragma_that_compares_times_is_never_stored(self):
        self.write("parser.y", "")
        self.write("parser.h", '#pragma GCC  dependency "parser.y"\n')
        self.write("a.c", '#include "parser.h"\n')
        self.write("b.c", '#pragma clang dependency "parser.y"\n')
        for words in (("gcc", "-c", "a.c"), ("clang", "-c", "b.c")):
            self.expect("compiled", *words, note="not stored: a #pragma compares the times")
        self.write("c.c", "// This works around a GCC dependency bug.\n")
        self.expect("compiled", "gcc", "-c", "c.c")

    def links_make(self):
        """Makes two folders with a link named gcc: ours leads to kcache, and theirs to ccache."""
        for folder, target in (("ours", KCACHE), ("theirs", shutil.which("ccache"))):
            (self.folder / folder).mkdir()
            (self.folder / folder / "gcc").symlink_to(target)
        self.env["CCACHE_DIR"] = str(self.root / "ccache")

    def path_with(self, folders):
        first = [str(self.folder / name) for name in folders.split(":")]
        return {"PATH": ":".join([*first, self.env["PATH"]])}

    def test_ccache_that_changes_the_call_stays_in_place(self):
        self.links_make()
        self.env["CCACHE_RECACHE"] = "1"  # ccache's own key leaves out the prefix.
        other = f'#!/bin/sh\nexec {shutil.which("gcc")} -DPICKED "$@"\n'
        other = self.write("other/gcc", other, 0o755)
        prefix = self.write("prefix", '#!/bin/sh\nexec "$@" -DPICKED\n', 0o755)
        self.write("p.c", "#ifdef PICKED\nint was_picked;\n#endif\n")
        calls = (
            ("none", [KCACHE, "ccache", "gcc"]),
            ("none", [KCACHE, "exec", "ccache", "gcc"]),
            ("none", [KCACHE, self.folder / "theirs/gcc"]),
            ("none", [KCACHE, "nvcc", "-ccbin", self.folder / "theirs/gcc"]),
            ("none", [KCACHE, "nvcc"]),
            ("theirs", [KCACHE, "gcc"]),
            ("theirs", [KCACHE, "exec", "gcc"]),
            ("theirs", [KCACHE, "nvcc"]),
            ("ours:theirs", ["gcc"]),
            ("ours:theirs", [KCACHE, "nvcc"]),
            ("theirs:ours", ["gcc"]),
        )
        for setting, variables in (
            ("", {}),
            ("", {"CCACHE_COMPILER": str(other)}),
            (f"compiler = {other}", {}),
            (f"path = {other.parent}", {}),
            (f"prefix_command = {prefix}", {}),
            ("max_size = 1G", {}),
        ):
            self.write(self.root / "ccache/ccache.conf", setting + "\n")
            picks = bool(variables) or "/" in setting
            for folders, words in calls:
                if picks and (folders, words) == ("none", [KCACHE, "nvcc"]):
                    continue  # That call only makes an entry, which must then not be served.
                self.call(*words, "-c", "p.c", env={**self.path_with(folders), **variables})
                self.assertEqual(
                    b"was_picked" in self.read("p.o"), picks, (setting, folders, words)
                )

    def test_ccaches_base_folder_still_shortens_paths(self):
        self.links_make()
        source = self.write("name.c", "char name[] = __FILE__;\n")
        env = {"CCACHE_BASEDIR": str(self.folder)}
        self.kcache("exec", "ccache", "gcc", "-c", source, env=env)
        self.assertNotIn(bytes(source), self.read("name.o"))

    def test_ccache_that_stays_may_start_kcache_and_spoils_no_call_that_passes_it(self):
        self.links_make()
        direct = (shutil.which("gcc"), "-c", "f.c")
        artifact = ("compile", "k.cu", "-a", "sm_90", "--compiler", "nvcc")
        for words in (direct, artifact):
            self.expect("compiled", *words)
        self.write(self.root / "ccache/ccache.conf", f"prefix_command = {KCACHE}\n")
        env = self.path_with("theirs")
        for words in (direct, artifact):
            self.expect("hit", *words, env=env)
        self.expect("compiled", *artifact, "-DNEW", env=env)
        self.kcache("ccache", self.folder / "theirs/gcc", "-c", "f.c", env=env)
        (self.folder / "f.o").unlink()
        run = self.kcache("why", "gcc", "-c", "f.c", env=env, status=2)
        self.assertIn("is a ccache that changes the call", run.stderr)
        self.assertFalse((self.folder / "f.o").exists())

    def test_ccache_is_judged_rightly_if_it_is_another_program_or_children_are_ignored(self):
        self.links_make()
        (self.folder / "ours/ccache").symlink_to(KCACHE)
        self.expect("compiled", "ccache", "gcc", "-c", "f.c", env=self.path_with("ours"))
        self.call("env", "--ignore-signal=CHLD", KCACHE, "ccache", "gcc", "-c", "f.c")
        self.assertEqual(self.outcomes(), ["hit"])
        self.write("script/ccache", '#!/bin/sh\necho "$@" >>calls\n', 0o755)
        self.kcache("ccache", "gcc", "-c", "f.c", env=self.path_with("script"))
        self.assertEqual(self.read("calls"), b"gcc -c f.c\n")

    def test_link_to_ccache_ties_no_entry_to_a_home_folder(self):
        self.links_make()
        del self.env["CCACHE_DIR"]
        for outcome, home in (("compiled", "a"), ("hit", "b")):
            (self.root / home).mkdir()
            env = {**self.path_with("theirs"), "HOME": str(self.root / home)}
            self.expect(outcome, "nvcc", "-c", "f.c", env=env)

    def test_links_named_after_a_tool_and_ccache_in_the_chain(self):
        self.links_make()
        self.call("ccache", "gcc", "-c", "f.c")
        for folders, words in (
            ("ours", ["gcc"]),
            ("ours:theirs", ["gcc"]),
            ("theirs", [KCACHE, "gcc"]),
            ("theirs", [KCACHE, "exec", "gcc"]),
            ("ours", [KCACHE, "exec", "ccache", "gcc"]),
            ("ours", [KCACHE, "ccache", "gcc"]),
            ("ours", [KCACHE, "exec", "sccache", "gcc"]),
            ("ours", [KCACHE, "sccache", "nvcc"]),
            ("theirs", [KCACHE, "nvcc"]),
            ("ours", [KCACHE, "nvcc"]),
        ):
            self.kcache("clear")
            self.log()
            for _ in range(2):
                self.call(*words, "-c", "f.c", env=self.path_with(folders))
            self.assertEqual(self.outcomes(), ["compiled", "hit"], (folders, words))

    def test_skip_questions_and_cached_only_mode_leave_the_hosts_compiler_running(self):
        self.kcache("exec", "--skip", "gcc", "gcc", "-c", "f.c")
        self.assertIn("VALUE", self.kcache("exec", "gcc", "-E", "-dM", "f.c").stdout)
        self.assertEqual(self.log(), [])
        self.kcache("gcc", "main.c", "f.c", env={"KCACHE_CACHED_ONLY": "1"})
        self.assertEqual(self.call("./a.out").stdout, "1001")
        self.expect("bypassed", "gcc", "--coverage", "-c", "f.c")
        self.assertTrue((self.folder / "f.gcno").exists())
        self.expect("bypassed", "clang", "-frecord-command-line", "-c", "f.c")
        self.expect("bypassed", "gcc", "value.h", note="precompiled header")

    def test_only_what_a_variable_led_to_counts(self):
        words = ["nvcc", "-ptx", "k.cu"]
        self.expect("compiled", *words)
        harmless = {"LD_LIBRARY_PATH": str(self.temp), "TZ": "Asia/Tokyo", "LANG": "C.UTF-8"}
        self.expect("hit", self.nvcc, "-ptx", "-t2", "k.cu", env={**harmless, "MALLOC_CONF": "a:1"})
        for outcome, name, value in (("compiled", "a", 1), ("hit", "b", 1), ("compiled", "b", 2)):
            self.call(
                "gcc",
                "-shared",
                f"-DVALUE={value}",
                "-xc",
                "-",
                "-o",
                f"{name}.so",
                stdin=self.enterContext(self.write("v.c", "int v = VALUE;").open()),
            )
            self.expect(outcome, *words, env={"LD_PRELOAD": f"{self.folder}/{name}.so"})
        self.write("value.h", "#define VALUE 'é'\n")
        for language in ("C", "C.UTF-8"):
            self.expect("compiled", "gcc", "-w", "-c", "f.c", env={"LANG": language})

    def test_export_for_one_gpu_takes_the_hosts_entries_and_those_for_several_gpus(self):
        self.kcache("gcc", "-c", "f.c")
        self.kcache("nvcc", "-ptx", "-arch=sm_75", "k.cu")
        both = [f"-gencode=arch=compute_{each},code=sm_{each}" for each in (80, 90)]
        self.kcache("nvcc", "-fatbin", *both, "k.cu")
        for arch, names in (("sm_90", ["f.c", "k.cu"]), ("host", ["f.c"])):
            self.kcache("export", f"{arch}.kcache", "--all", "-a", arch)
            entries = self.kcache_json("ls", f"{arch}.kcache", "--sort=name")
            self.assertEqual([entry["name"] for entry in entries], names)
        self.assertEqual([each["name"] for each in self.kcache_json("ls", "-a", "host")], ["f.c"])

    def test_entry_that_was_made_under_stdbuf_is_exported(self):
        self.call("stdbuf", "-oL", KCACHE, "gcc", "-c", "f.c")
        self.assertEqual(self.kcache_json("export", "b", "--all")[0]["entries"], 1)

    def test_show_has_the_version_and_the_summary_has_the_reason(self):
        self.kcache("gcc", "-c", "f.c")
        version = self.call("gcc", "-dumpfullversion").stdout.strip()
        self.assertIn(f"gcc {version}", self.kcache("show", "f.c").stdout)
        self.write("value.h", "#define VALUE 2\n")
        summary = self.kcache("exec", "--summary", "gcc", "-c", "f.c").stderr
        self.assertIn("The most common reason for a miss was 'header' (1)", summary)

    def test_kcache_builds_itself_exactly_in_two_folders(self):
        source = Path(__file__).parents[2]

        def build(name, **env):
            self.log()
            self.call("ninja", "-C", f"{name}/build", "kcache_cli", "kcache-nvcc", env=env)
            files = [*(self.folder / name).rglob("*.[oa]"), *(self.folder / name).glob("*/bin/*")]
            return Counter(self.outcomes()), {path: path.read_bytes() for path in files}

        for name in ("first", "second-checkout"):
            ignored = shutil.ignore_patterns("build", "build-*", ".*", "tests")
            shutil.copytree(source, self.folder / name, ignore=ignored, symlinks=True)
            launchers = [f"-DCMAKE_C_{each}_LAUNCHER={KCACHE}" for each in ("COMPILER", "LINKER")]
            self.call(
                "cmake",
                "-GNinja",
                "-S",
                name,
                "-B",
                f"{name}/build",
                *launchers,
                "-DCMAKE_BUILD_TYPE=None",
            )
        self.assertEqual(list(build("first")[0]), ["compiled"])
        self.assertLess(build(name)[0]["compiled"], 6)  # A few files use assert or the like.

        for path, old, new in (
            ("tools/trace/trace_log.h", "64 << 20", "65 << 20"),
            ("cli/CMakeLists.txt", "add_executable(", "add_compile_options(-O1)\nadd_executable("),
            ("tools/tool_command.c", "too many options", "very many options"),
        ):
            file = self.folder / name / path
            self.assertIn(old, file.read_text())
            file.write_text(file.read_text().replace(old, new, 1))
            self.assertIn("compiled", build(name)[0])
        ours = build(name)
        self.assertEqual(ours[0], {})
        self.call("ninja", "-C", f"{name}/build", "clean")
        plain = build(name, KCACHE_SKIP="gcc")[1]
        self.assertGreater(len(plain), 100)
        self.assertEqual([path for path in plain if plain[path] != ours[1][path]], [])
