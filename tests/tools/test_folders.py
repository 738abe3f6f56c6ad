"""A call hits from another folder exactly where the path does not reach its output."""

import tempfile
from pathlib import Path

from support import ARCH, KCACHE, ToolTest, readable_bytes

USES_V = '#include "v.h"\nint f(void) { return V; }\n'
LOCAL = "namespace { __global__ void k() {} struct R { R() { k<<<1, 1>>>(); } } r; }\n"


class Folders(ToolTest):
    def twice(self, outcome, line, files, launcher=(), change=None):
        """Runs the line in two projects. The second gets what the plain tool gives there."""
        self.kcache("clear")
        first, second = (Path(tempfile.mkdtemp(name, dir=self.folder)) for name in ("", "longer"))
        for top, expected in ((first, "compiled"), (second, outcome)):
            for path, text in {**files, **(change or {} if top != first else {})}.items():
                self.write(top / path, text.replace("FIRST", str(first)))
            (top / "build").mkdir()
            words = line.replace("TOP", str(top)).replace("FIRST", str(first)).split()
            more = {"cwd": top / "build", "env": {"PWD": f"{top}/build"}}
            ours = self.expect(expected, *launcher, *words, "-o", "out", **more)
        files = {path: path.read_bytes() for path in (top / "build").iterdir()}
        if not launcher:
            self.plain_compare(words, more, ours, files)
        return files[top / "build/out"]

    def plain_compare(self, words, more, ours, files):
        plain = self.call(*words, "-o", "out", **more)
        self.assertEqual(ours.stderr, plain.stderr)
        for path, content in files.items():
            theirs = path.read_bytes()
            if path.suffix == ".d":  # The lines are broken in other places.
                content, theirs = (each.replace(b"\\\n", b"").split() for each in (content, theirs))
            self.assertEqual(content, theirs, path)

    def test_host_compile_hits_unless_the_path_reaches_the_output(self):
        for tool in ("gcc", "clang"):
            for outcome, flags, header in (
                ("hit", "-MD -Wall", "static int unused;\n#define V 1"),
                ("hit", "-fdiagnostics-color=always", "#warning note\n#define V 1"),
                ("hit", "", "#include <assert.h>\n#define V 1"),
                ("compiled", "", "#define V sizeof(__FILE__)"),
                ("compiled", "-O2", "enum { V = sizeof(__FILE__) };"),
                ("compiled", "-O2", "#define V __builtin_strlen(__builtin_FILE())"),
                ("compiled", "-g -gz", "#define V 1"),
                ("compiled", "-ffile-prefix-map=TOP=.", "#define V 1"),
                ("compiled", "-fsanitize=address", "int V;"),
                ("compiled", '-DP="TOP"', "#define V sizeof(P)"),
            ):
                with self.subTest(tool=tool, flags=flags, header=header):
                    line = f"{tool} {flags} -ITOP/include -c TOP/src/f.c"
                    self.twice(outcome, line, {"src/f.c": USES_V, "include/v.h": header + "\n"})

    def test_file_that_is_reached_in_another_way_does_not_move_with_the_root(self):
        files = {"f.c": USES_V, "include/v.h": "#define V 1\n", "include/w.h": "#define V 1\n"}
        other = {"include/w.h": "#define V 2\n"}
        for line, more, change in (
            ("-ITOP/include TOP/f.c", {"include/v.h": '#include "FIRST/include/w.h"\n'}, {}),
            ("-isystem TOP/include/a TOP/f.c", {"include/a/v.h": '#include "../w.h"\n'}, other),
            ("-isystem TOP/include/a ../f.c", {"include/a/v.h": '#include "../w.h"\n'}, other),
            ("-Wp,-IFIRST/include TOP/f.c", {}, {}),
        ):
            with self.subTest(line):
                self.twice("compiled", f"gcc -c {line}", {**files, **more}, change=change)

    def test_folder_inside_another_must_stay_there(self):
        self.write("src/f.c", '#include "a/v.h"\nint f(void) { return V; }\n')
        for name in ("src/a", "b"):
            self.write(f"{name}/v.h", "#define V 1\n")
        self.expect("compiled", "gcc", f"-I{self.folder}/src/a", "-c", self.folder / "src/f.c")
        self.write("src/a/v.h", "#define V 2\n")
        self.expect("compiled", "gcc", f"-I{self.folder}/b", "-c", self.folder / "src/f.c")

    def test_options_that_match_or_hash_a_path_tie_the_entry_to_it(self):
        for line in (
            "gcc -finstrument-functions -finstrument-functions-exclude-file-list=longer",
            "clang -funique-internal-linkage-names",
        ):
            source = "static void g(void) {}\nvoid f(void) { g(); }\n"
            self.twice("compiled", f"{line} -c TOP/f.c", {"f.c": source})

    def test_include_folder_that_becomes_another_under_a_second_name(self):
        self.write("m.c", '#include "v.h"\nint main(void) { return V; }')
        for name, value in (("a", 1), ("b", 2), ("system", 1)):
            self.write(f"{name}/v.h", f"#define V {value}\n")
        for value in (1, 2):
            self.expect("compiled", "gcc", "-Ia", "-Ib", "-isystem", "system", "m.c")
            self.call("./a.out", status=value)
            self.call("sh", "-c", "rm -r system; ln -s a system")

    def test_users_file_in_a_temporary_folder_or_a_checkout_keeps_its_name(self):
        (self.folder / "cache/.git").mkdir(parents=True)
        for folder in (Path(tempfile.mkdtemp(dir=self.temp)), self.folder / "cache/src"):
            source = self.write(folder / "f.c", "const char *name = __FILE__;")
            self.kcache("gcc", "-c", source, env={"XDG_CACHE_HOME": str(self.folder / "cache")})
            self.assertIn(bytes(source), self.read("f.o"))

    def test_link_hits_unless_the_output_names_a_folder(self):
        files = {"m.c": "int main(void) {}", "lib/libv.so": "INPUT(-lm)"}
        self.twice("hit", "gcc TOP/m.c -LTOP/lib -lv", files)
        self.twice("compiled", "gcc TOP/m.c -LTOP/lib -lv -Wl,-rpath,TOP/lib", files)

    def test_nvcc_hits_unless_the_path_reaches_the_output(self):
        kernel = '#include "v.h"\n__global__ void k(int *p) { *p = V; }\n'
        for outcome, line, value in (
            ("hit", "-MD -ITOP/include TOP/k.cu", "1"),
            ("hit", "-MD -I../include ../k.cu", "sizeof(__FILE__)"),
            ("compiled", "-ITOP/include TOP/k.cu", "sizeof(__FILE__)"),
            ("compiled", "-lineinfo -I../include ../k.cu", "1"),
        ):
            with self.subTest(line):
                files = {"k.cu": kernel, "include/v.h": f"#define V {value}\n"}
                self.twice(outcome, f"nvcc -ptx {line}", files)
        files = {"f.cpp": USES_V, "v.h": "#define V sizeof(__FILE__)\n"}
        self.twice("compiled", "nvcc -c TOP/f.cpp", files)

    def test_relocatable_fixes_every_name(self):
        files = {"f.cu": '#include "v.h"\n', "f.c": '#include "v.h"\n'}
        files["include/v.h"] = "const char *name = __FILE__;\n"
        for line in ("gcc -g -c TOP/f.c", "clang -g -c ../f.c", "nvcc -lineinfo -c TOP/f.cu"):
            with self.subTest(line):
                launcher = ["exec", "--relocatable"]
                output = self.twice("hit", f"{line} -ITOP/include", files, launcher)
                self.assertIn(b"/kcache-source-2/v.h", output)

    def test_generated_folder_hits_from_another_home_and_no_name_reaches_the_remote(self):
        (self.root / "remote").mkdir()
        for user, outcome in (("alice", "compiled"), ("another", "remote")):
            home = self.folder / user
            folder = self.write(
                home / ".cache/flashinfer/op/op.cu", '#include "v.h"\n' + LOCAL
            ).parent
            self.write(folder / "host.cpp", "const char *name = __FILE__;")
            self.write(home / "env/v.h", "")
            env = {"HOME": str(home), "KCACHE_REMOTE": str(self.root / "remote")}
            env.update(self.machine(f"{user}-store"), PATH=f"{home}/bin:{self.env['PATH']}")
            for words in (
                ["nvcc", ARCH, "-lineinfo", "-MD", f"-I{home}/env", "-c", folder / "op.cu"],
                ["g++", "-fPIC", "-c", folder / "host.cpp"],
                ["g++", "-shared", folder / "host.o", "-o", folder / "op.so"],
            ):
                self.expect(outcome, "exec", *words, cwd=folder, env=env)
            self.assertIn(f"{home}/env/v.h", (folder / "op.d").read_text())
        self.assertNotIn(b"alice", readable_bytes(self.root / "remote"))

    def test_other_folder_in_the_users_cache_keeps_its_name(self):
        source = self.write(".cache/packages/a.c", "char name[] = __FILE__;\n")
        env = {"HOME": str(self.folder), "XDG_CACHE_HOME": str(self.folder / ".cache")}
        self.expect("compiled", "gcc", "-c", source, env=env)
        self.assertIn(bytes(source), self.read("a.o"))

    def test_equal_sources_in_two_folders_link(self):
        self.write("main.cu", "int main() {}")
        for mode in ("-c", "-dc"):
            for folder in ("a", "b"):
                source = self.write(f"{folder}/k.cu", LOCAL)
                self.call(KCACHE, "nvcc", ARCH, mode, "k.cu", cwd=source.parent)
            self.call("nvcc", ARCH, "main.cu", "a/k.o", "b/k.o")

    def test_artifact_of_nvcc_has_the_real_file_macro_only_if_its_device_code_does(self):
        for code, outcome in (
            ("__global__ void k(int *p) { *p = sizeof(__FILE__); }", "compiled"),
            ("__global__ void k() {}\nconst char *name = __FILE__;", "hit"),
        ):
            for folder, expected in (("a", "compiled"), ("longer", outcome)):
                self.write(f"{folder}/f.cu", code)
                words = [f"{folder}/f.cu", "--compiler=nvcc", "-a", "sm_90", "--emit=ptx"]
                ptx = self.expect(expected, "compile", *words).stdout
            self.assertEqual(f", {len('longer/f.cu') + 1};" in ptx, outcome == "compiled")
