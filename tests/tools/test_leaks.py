"""Only compiled code leaves the machine, unless the user asks for more."""

from support import ARCH, ToolTest, readable_bytes

SOURCE = """\
#include "value.h"
extern "C" __global__ void k(int *p) {
  int unused; static_assert(1, "warning: SECRET");
  *p = VALUE; // SECRET
}
"""
CALLS = {
    "nvrtc": ["compile", "k.cu", "-a", "90", "-o", "out.cubin"],
    "compiler": ["compile", "k.cu", "-a", "90", "--compiler=nvcc", "-o", "out.cubin"],
    "nvcc": ["nvcc", "-cubin", ARCH, "k.cu", "-o", "out.cubin"],
    "host": ["nvcc", "-c", ARCH, "-Xcompiler=-Wall", "host.cu", "-o", "out.cubin"],
}


class Leaks(ToolTest):
    def setUp(self):
        super().setUp()
        self.write("k.cu", SOURCE)
        self.write("host.cu", SOURCE + 'void f() {\nint *q; *q = sizeof ": note: SECRET";\n}\n')
        self.write("value.h", "#define VALUE 1001 // SECRET\n")
        self.remote = self.root / "remote"

    def upload(self, *words, env=None):
        env = {"KCACHE_REMOTE": str(self.remote), **(env or {})}
        run = self.kcache(*words, env=env)
        self.kcache("stop", env=env)
        return run

    def test_remote_gets_no_source_and_a_hit_keeps_its_warnings(self):
        reader = {**self.machine("reader"), "KCACHE_REMOTE": str(self.remote)}
        for name, words in CALLS.items():
            self.assertIn("SECRET", self.upload(*words).stderr, name)
            made = self.read("out.cubin")
            self.assertNotIn(b"SECRET", readable_bytes(self.remote), name)
            hit = self.expect("remote", *words, env=reader)
            self.assertEqual(self.read("out.cubin"), made)
            self.assertRegex(hit.stderr, r'\.cu\(3\): warning #177-D: variable "unused"')
            self.assertNotIn("SECRET", hit.stderr)
        self.assertIn("is used uninitialized", hit.stderr)

        absent = self.kcache("get", "host.cu", "--emit=source", env=reader, status=1)
        self.assertIn("its source was stripped", absent.stderr)
        self.write("k.cu", SOURCE + "\n")
        why = self.kcache("why", "k.cu", "-a", "90", env=reader).stdout
        self.assertIn("the source changed (no diff: the entry lacks the earlier text", why)

    def test_remote_gets_the_source_on_request(self):
        self.upload(*CALLS["nvrtc"], env={"KCACHE_REMOTE_SOURCES": "1"})
        reader = {**self.machine("reader"), "KCACHE_REMOTE": str(self.remote)}
        self.assertIn("SECRET", self.expect("remote", *CALLS["nvrtc"], env=reader).stderr)
        source = self.kcache("get", "k.cu", "-a", "90", "--emit=source", env=reader)
        self.assertEqual(source.stdout, SOURCE)

    def test_entry_whose_code_holds_its_source_stays_here(self):
        self.kcache("nvcc", "-ptx", "-lineinfo", "-src-in-ptx", "k.cu", "-o", "k.ptx")
        self.assertIn(b"SECRET", self.read("k.ptx"))
        refusal = self.kcache("export", "b", "--all", "--strip=source", status=1).stderr
        self.assertIn("-src-in-ptx puts it in the code", refusal)
        self.upload("nvcc", "-ptx", "-G", "-src-in-ptx", "k.cu", "-o", "k.ptx")
        self.assertLessEqual({path.name for path in self.remote.glob("v1/*")}, {"lease"})

    def test_remote_serves_all_that_a_tool_prints_besides_its_quotes_or_nothing(self):
        self.write("m.c", '#include "value.h"\nint main(void) { return 0; }\n')
        self.call("gcc", "-c", "m.c")
        reader = {**self.machine("reader"), "KCACHE_REMOTE": str(self.remote)}
        for words in (
            ("gcc", "m.o", "-Wl,-M"),
            ("gcc", "m.o", "-Wl,--print-memory-usage"),
            ("gcc", "-c", "m.c", "-H", "-o", "out.o"),
        ):
            made = self.upload(*words)
            self.assertTrue(made.stdout + made.stderr)
            again = self.expect("compiled", *words, env=reader)
            self.assertEqual((again.stdout, again.stderr), (made.stdout, made.stderr))
        self.expect("bypassed", "nvcc", "-c", "k.cu", "-Xcompiler=-v")
        self.write("t.h", "template <class T> void f() {\nT SECRET; }\n")
        self.write("t.cpp", '#include "t.h"\ntemplate void f<int>();\n')
        for tool in ("g++", "clang++"):
            words = (tool, "-c", "t.cpp", "-Wall", "-o", "out.o")
            self.upload(*words)
            self.assertIn("warning: unused", self.expect("remote", *words, env=reader).stderr)

    def test_less_common_warnings_are_shared_without_their_quotes(self):
        reader = {**self.machine("reader"), "KCACHE_REMOTE": str(self.remote)}
        for code in (
            "#include <cstdio>\nvoid f(long SECRET) {"
            ' printf("%d %d %d %d",\n1,\n2,\n3,\nSECRET); }',
            "\n" * 12000 + "int f(int a, int SECRET) {\nreturn a\n&& SECRET\n|| a; }",
            '__asm__(".byte 300");',
            "constexpr int f(const char *, int k) { return k * 100000; }\n"
            'constexpr int q = f("SECRET", 987654);',
        ):
            self.write("w.cpp", code + "\n")
            words = ("g++", "-c", "w.cpp", "-Wall", "-fpermissive")
            self.upload(*words)
            hit = self.expect("remote", *words, env=reader)
            self.assertRegex(hit.stderr, "[Ww]arning: ")
            self.assertNotIn("SECRET", hit.stderr)

    def test_export_needs_a_selection(self):
        self.kcache(*CALLS["nvrtc"])
        for flags in ([], ["-a", "90"]):
            self.assertIn("--all", self.kcache("export", "b", *flags, status=2).stderr)
        self.assertFalse((self.folder / "b").exists())

    def test_stripped_bundle_has_no_source_and_still_serves_each_call(self):
        for words in CALLS.values():
            self.kcache(*words)
        self.kcache("export", "whole", "--all")
        self.assertIn(b"SECRET", readable_bytes(self.folder / "whole"))
        self.kcache("export", "b", "--all", "--strip=source")
        self.assertNotIn(b"SECRET", readable_bytes(self.folder / "b"))
        reader = {**self.machine("reader"), "KCACHE_SEEDS": "b"}
        for words in CALLS.values():
            self.assertIn("unused", self.expect("seed", *words, env=reader).stderr)

    def test_strip_ptx_leaves_none_or_says_why_not(self):
        sass_only = "-gencode=arch=compute_90,code=sm_90"
        for words, refusal in (
            ([*CALLS["nvrtc"], "--", "-G"], None),
            ([*CALLS["nvcc"], "-G"], None),
            ([*CALLS["nvcc"], "-lineinfo"], None),
            (["nvcc", "-c", sass_only, "k.cu"], None),
            (["nvcc", "-c", sass_only, "-G", "k.cu"], "inside the object"),
            (["nvcc", "-c", ARCH, "k.cu"], "inside the object"),
            (["nvcc", "-fatbin", ARCH, "k.cu"], "inside the fatbin"),
            (["nvcc", "-ptx", "k.cu"], "leaves no code"),
        ):
            with self.subTest(words):
                self.kcache("clear")
                self.kcache(*words)
                export = ["export", "b", "--all", "--replace", "--strip=ptx,logs"]
                run = self.kcache(*export, status=1 if refusal else 0)
                self.assertIn(refusal or "", run.stderr)
                shipped = readable_bytes(self.folder / "b")
                self.assertNotIn(b"ld.param", shipped)
                self.assertNotIn(b"never referenced", shipped)
                if words[0] == "nvcc" and not refusal:
                    self.expect("seed", *words, env={**self.machine("reader"), "KCACHE_SEEDS": "b"})

    def test_entry_that_depends_on_an_unknown_variable_stays_here(self):
        wrapper = self.host_compiler("site", '[ "$LICENCE_PIN" ] || exit 1 # SECRET')
        words = [*CALLS["nvcc"], wrapper]
        self.env["LICENCE_PIN"] = "471108"
        self.upload(*words)
        self.assertLessEqual({path.name for path in self.remote.glob("v1/*")}, {"lease"})
        self.assertIn("LICENCE_PIN", (self.root / "cache/daemon.log").read_text())

        self.kcache(*CALLS["compiler"], "--label=k", "--", wrapper)
        export = self.kcache("export", "b", "--all", "--strip=source")
        self.assertRegex(export.stderr, "left out: k.cu depends on the variable LICENCE_PIN")
        self.assertRegex(export.stderr, "serves @k only by its label")
        self.assertNotIn(b"LICENCE_PIN", readable_bytes(self.folder / "b"))
        reader = {**self.machine("reader"), "KCACHE_SEEDS": "b"}
        self.kcache("get", "@k", "-a", "90", "-o", "got.cubin", env=reader)
        self.assertEqual(self.read("got.cubin"), self.read("out.cubin"))

        self.kcache("clear", "--all")
        self.upload(*words, env={"KCACHE_PUBLIC_VARIABLES": "OTHER, LICENCE_*"})
        self.assertNotIn(b"SECRET", readable_bytes(self.remote))
        self.expect("remote", *words, env={**reader, "KCACHE_REMOTE": str(self.remote)})
