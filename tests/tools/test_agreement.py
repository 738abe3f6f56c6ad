"""A file that compiles under both nvcc and kcache means what it does under nvcc or plain NVRTC."""

import os
import re
import subprocess
from pathlib import Path

from support import ARCH, BUILD, ToolTest

CXX20 = "-std=c++20 --expt-relaxed-constexpr"


def value(expression, before=""):
    return f'{before}\nextern "C" __global__ void k(int *p) {{ *p = 1000 + ({expression}); }}\n'


def condition(test):
    return value("V", f"#if {test}\n#define V 1\n#else\n#define V 2\n#endif")


def headers(*names):
    return "".join(f"#include <{name}>\n" for name in names)


MACRO = value("V", "#ifndef V\n#define V 1\n#endif")
INTEGER_MATH = (
    "sizeof(std::fma(1.f, 1.f, 1.)) + sizeof(std::ldexp(1, 2)) + sizeof(std::frexp(1, p))"
    " + sizeof(std::lround(1)) + sizeof(std::ilogb(1)) + sizeof(std::isnan(1))"
)
WIDE = (
    "std::is_same_v<int64_t, long> + 2 * std::is_same_v<std::uintptr_t, unsigned long>"
    " + 4 * std::is_same_v<decltype(INT64_MAX), long> + 8 * std::is_same_v<uint_fast64_t, size_t>"
)
LIMITS = (
    "std::numeric_limits<__half>::is_specialized + std::numeric_limits<wchar_t>::digits"
    " + std::numeric_limits<char8_t>::max()"
)
TABLE = "__device__ constexpr int table[] = {3, 4}; __device__ int own;"
LIBRARY = "array bit concepts functional iterator numbers numeric optional ratio span"

# Each row is a source and its flags. nvcc says which constant the kernel must store.
AGREEMENTS = [
    (MACRO, "-Xcompiler=-fPIC,-DV=5"),
    (MACRO, "-Xcompiler -DV=5 -UV"),
    (MACRO, "-Xcompiler -include,inc/v.h"),
    (value("V", headers("v.h")), "-Xcompiler -Iinc -Iother"),
    (value("V", headers("v.h")), "-Xcompiler -isystem,inc -Iother"),
    (value("V", headers("v.h")), "-Iinc -isystem inc -Iother"),
    (value("V", headers("v.h")), "-isystem inc -Xcompiler -isystem,other"),
    (value("V + W"), "-include inc/v.h,w.h"),
    (value("sizeof(S)"), r"-DS=\"abc\""),
    (MACRO, "-Xcompiler -DV='(5)'"),
    (MACRO, "-optf nested.rsp"),
    (MACRO, r"-DV=(1\,2) -w"),
    (MACRO, "-Xnvlink -w -src-in-ptx -lineinfo -static-global-template-stub=false"),
    (MACRO, "-Xcudafe --diag_suppress=177,--diag_suppress=550 -ftemplate-depth 300"),
    (MACRO, "-forward-unknown-to-host-compiler -fvisibility=hidden -Wshadow"),
    (condition("__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ || BYTE_ORDER == BIG_ENDIAN"), ""),
    (condition("defined __OPTIMIZE__ && defined _REENTRANT"), "-O2 -Xcompiler -pthread"),
    (condition("defined __OPTIMIZE__"), "-Xcompiler -O2,-O0"),
    (condition("defined __OPTIMIZE__"), "-O3 -Xcompiler -O0"),
    (condition("defined __OPTIMIZE_SIZE__"), "-Xcompiler -Os -O0"),
    (condition("defined __linux__"), "-U__linux__"),
    (condition("defined __CUDACC_RELAXED_CONSTEXPR__"), "--expt-relaxed-constexpr"),
    (condition("defined __CUDACC_EXTENDED_LAMBDA__"), "--extended-lambda"),
    (condition("defined CUDA_API_PER_THREAD_DEFAULT_STREAM"), "--default-stream per-thread"),
    (value("sizeof(uint32_t) + M_PI", headers("stdint.h", "math.h")), "-I/usr/include"),
    (value("sizeof(clock_t)", headers("time.h", "ctime", "memory.h", "endian.h")), ""),
    (value("sizeof(std::max_align_t) + alignof(max_align_t)", headers("cstddef")), ""),
    (value("std::is_invocable_v<int> + std::is_union_v<int>", headers("type_traits")), ""),
    (value("sizeof(fma(1.f, 1.f, 1)) + 9 * sizeof(fma(1.f, 1.f, 1.f))", headers("math.h")), ""),
    (value(INTEGER_MATH, headers("cmath")), ""),
    (value(WIDE, headers("cstdint", "type_traits")), ""),
    (value(WIDE, headers("cstdint", "type_traits", "cuda/std/cstdint", "cuda_pipeline.h")), ""),
    (value(WIDE, headers("cuda/std/atomic", "cuda_awbarrier.h", "cstdint", "type_traits")), ""),
    (value(WIDE, headers("cuda/std/cstdint", "cstdint", "type_traits")), "-lineinfo"),
    (value("sizeof(pow(1.f, 2)) + 9 * sizeof(pow(1.f, 2.f))", headers("math.h")), ""),
    (value("sizeof(std::pow(1.f, 2)) + sizeof(std::isnan(1.f))", headers("cmath", "array")), CXX20),
    (
        value("sizeof(std::signbit(1.)) + isinf(1)", headers("cmath") + "using namespace std;"),
        CXX20,
    ),
    (value("1", headers("stdint.h") + "#ifndef __CUDACC_RTC__\nint_fast32_t n;\n#endif"), ""),
    (value("(unsigned __int128)3 * 5", headers("array")), CXX20),
    (value(LIMITS, headers("limits", "cuda_fp16.h")), CXX20),
    (value(LIMITS + " + std::is_floating_point_v<__half>", headers("array", "cuda_fp16.h")), CXX20),
    (value("std::is_pointer<int *__restrict__>::value", headers("type_traits")), ""),
    (value("twice(table[1])", TABLE + "constexpr int twice(int x) { return 2 * x; }"), CXX20),
    (value(INTEGER_MATH, headers("cmath", "array")), CXX20),
    (value("std::min({7, 3, 5}) + std::fpclassify(1.) * 0", headers("algorithm", "cmath")), CXX20),
    (
        value(
            "sizeof(std::span<int>) + sizeof(std::array<int, 3>) + sizeof(std::optional<float>)"
            " + std::gcd(4, 6)"
            " + std::get<1>(std::make_pair(1, 2)) + std::has_single_bit(8u) + std::integral<int>"
            " + std::plus<int>()(1, 2) + std::numeric_limits<char>::max()",
            headers("cmath", "limits", "utility", *LIBRARY.split()),
        ),
        CXX20,
    ),
]

OWN_POW = (
    "#include <cmath>\nnamespace n { __global__ void pow(float *x) { *x = std::pow(*x, 3); } }"
)
HOST_VARIABLE = "int limit = 5;\nconstexpr int next(int i) { return i + limit; }"

# NVRTC cannot give nvcc's meaning to any of these. The last item is a part of kcache's error.
REFUSALS = [
    (value("sizeof(int_fast32_t)", headers("stdint.h")), "", "int_fast32_t"),
    (value("UINT_FAST16_MAX % 7", headers("cuda/std/cstdint", "stdint.h")), "", "UINT_FAST16_MAX"),
    (value("std::is_integral<__int128>::value", headers("type_traits")), "", "__int128"),
    (value("std::is_integral<__int128>::value", headers("array")), CXX20, "__int128"),
    (value("std::numeric_limits<long double>::digits", headers("limits")), "", "long double"),
    (condition("defined _OPENMP"), "-Xcompiler -fopenmp", ": -fopenmp;"),
    (value("char(200) < 0"), "-Xcompiler=-funsigned-char", ": -funsigned-char;"),
    (condition("defined __FAST_MATH__"), "-Xcompiler -Ofast", ": -Ofast;"),
    (value("__CUDA_ARCH__"), "-gencode arch=compute_80,code=sm_90", "from compute_80"),
    (value("1", "#ifdef __linux__\n#include <unistd.h>\n#endif"), "", "unistd.h"),
    (value("1", OWN_POW), "", "your own named pow"),
    (value("pow(2.f, *p)", headers("cmath")), "-dlto", "in LTO IR"),
    (value("numeric_limits<char>::max()", headers("array") + "using namespace std;"), "", "std::"),
    (value("1", headers("tuple")), "", "tuple"),
    (value("1", headers("variant")), "", "variant"),
    (value("sizeof(std::tuple<int, char>)", headers("functional")), "", "no std::tuple"),
    (value("std::get<0>(std::make_tuple(1))", headers("functional")), "", "no std::tuple"),
    (value("next(1)", HOST_VARIABLE), "--expt-relaxed-constexpr", "host variable"),
    (value("next(1)", HOST_VARIABLE), "--expt-relaxed-constexpr -dlto", "host variable"),
    (value("next(1)", HOST_VARIABLE), "", "host variable"),
]

# Every option of NVRTC that is not listed here is cached.
UNCACHED = re.compile(r"pch|time|optix|use-bundled-headers|tile")


def stored(ptx):
    return re.search(r"mov\.[ub]32\s+%r\d+, (1\d\d\d);", ptx)[1]


def table_names(path, table):
    source = (Path(__file__).parents[2] / "lib/cuda" / path).read_text()
    return set(re.findall(r'\{"([\w-]+)",', source.split(f" {table}[] = ")[1].split("};")[0]))


class Agreement(ToolTest):
    def compile(self, source, flags, **more):
        self.write("t.cu", source)
        return self.kcache("compile", "t.cu", "--emit=ptx", "--", ARCH, *flags.split(), **more)

    def test_kcache_stores_the_constant_that_nvcc_stores(self):
        self.write("inc/v.h", "#define V 11\n")
        self.write("other/v.h", "#define V 22\n")
        self.write("w.h", "#define W 33\n")
        self.write("nested.rsp", '--options-file "a b.rsp"\n')
        self.write("a b.rsp", "-DV=7\n")
        for source, flags in AGREEMENTS:
            with self.subTest(source=source, flags=flags):
                self.write("n.cu", source)
                nvcc = self.start("nvcc", "-ptx", ARCH, "n.cu", "-o", "-", *flags.split())
                ours = self.compile(source, flags)
                self.assertEqual(stored(ours.stdout), stored(self.finish(nvcc).stdout))
                self.assertNotIn("warning", ours.stderr)

    def test_each_predefined_macro_has_nvccs_value(self):
        header = (Path(__file__).parents[2] / "client/files/std_headers/nvcc_macros.h").read_text()
        names = re.findall(r"#define (\w+) \d", header) + [f"__{os.uname().machine}__"]
        lines = [f"p[{i}] = {name}; s[{i}] = sizeof({name});" for i, name in enumerate(names)]
        source = f"__global__ void k(volatile double *p, volatile char *s) {{ {''.join(lines)} }}"
        ours = self.compile(source, "").stdout
        theirs = self.call("nvcc", "-ptx", ARCH, "t.cu", "-o", "-").stdout
        constants = [re.findall(r"mov\.\w+\s+%\w+, (\w+);", ptx) for ptx in (ours, theirs)]
        self.assertGreater(len(constants[0]), 20)
        self.assertEqual(*constants)

    def test_what_nvrtc_cannot_mean_is_refused_with_a_pointer_to_nvcc(self):
        for source, flags, words in REFUSALS:
            with self.subTest(source=source, flags=flags):
                error = self.compile(source, flags, status=1).stderr
                self.assertRegex(error, f"(?s)kcache: error: .*{words}.*--compiler nvcc")

    def test_source_written_for_nvrtc_keeps_its_meaning(self):
        own_types = headers("cuda/std/cstdint") + "typedef long long int64_t;"
        self.assertEqual(
            stored(self.compile(value("sizeof(int64_t)", own_types), "").stdout), "1008"
        )
        self.assertIn(
            "limit", self.compile(value("next(1)", HOST_VARIABLE), "-default-device").stdout
        )
        ambiguous = self.compile(condition("defined B"), "-DA=1,B")
        self.assertEqual(stored(ambiguous.stdout), "1002")
        self.assertIn("splits at the comma: -DA=1,B;", ambiguous.stderr)

    def test_any_architecture_in_a_list_can_be_chosen(self):
        self.write("t.cu", value("__CUDA_ARCH__"))
        for flags in [
            "-arch=compute_80 -code=sm_80,sm_86",
            "-gencode arch=compute_80,code=[sm_80,sm_86]",
        ]:
            words = ["--emit=ptx", "--", *flags.split()]
            chosen = self.kcache(
                "compile", "t.cu", "-a", "86", "--compiler=nvcc", "--label=t", *words
            )
            self.assertEqual(stored(chosen.stdout), "1800")
            self.assertIn("sm_86", self.kcache("ls", "--label=t").stdout)
            self.assertIn(
                "from compute_80", self.kcache("compile", "t.cu", "-a86", *words, status=1).stderr
            )
            self.assertIn("sm_86 is left out", self.kcache("compile", "t.cu", *words).stderr)
            self.kcache("compile", "t.cu", "-a", "90", *words, status=1)
        self.kcache(
            "link", "t.cu", "--lto", "-a", "90", "--", "-gencode=arch=compute_90,code=lto_90"
        )

    def test_warnings_become_errors_as_under_nvcc(self):
        source = "struct S { int a, b; __device__ S() : b(1), a(2) {} };"
        source = value("S().a + f()", source + "[[deprecated]] __device__ int f() { return 1; }")
        self.assertIn("will be done before", self.compile(source, "-Wreorder").stderr)
        self.assertNotIn("deprecated", self.compile(source, "-Wno-deprecated-declarations").stderr)
        self.compile(source, "-Werror=reorder", status=1)
        self.compile(source, "--warning-as-error deprecated-declarations", status=1)

    def test_options_file_as_people_save_it(self):
        for text in ("\ufeff-DV=7\r\n-w\r\n", '"-DV=7"'):
            self.write("o.rsp", text)
            self.assertEqual(stored(self.compile(MACRO, "-optf o.rsp").stdout), "1007")
        self.write("o.rsp", "-optf o.rsp")
        self.assertIn("nested 4 deep", self.compile(MACRO, "-optf o.rsp", status=None).stderr)
        self.write("o.rsp", "-isystem a -DB " * 5000)
        self.assertIn("limit of 8192", self.compile(MACRO, "-optf o.rsp", status=None).stderr)
        self.assertIn("absent.rsp", self.compile(MACRO, "-optf absent.rsp", status=None).stderr)

    def test_device_runtime_is_declared(self):
        calls = "cudaGridDependencySynchronize(); cudaTriggerProgrammaticLaunchCompletion();"
        ptx = self.compile(f"__global__ void k() {{ {calls} }}", "").stdout
        self.assertIn("griddepcontrol.wait", ptx)

    def test_ptxas_options_are_cached_for_source_and_for_ptx(self):
        self.write("k.ptx", self.compile(MACRO, "").stdout)
        flags = ["-Xptxas", "-dlcm,cg,--sp-bounds-check,--split-compile=2", "--split-compile=2"]
        for name in ("t.cu", "k.ptx"):
            self.expect("compiled", "compile", name, "--", ARCH, *flags)
            self.expect("hit", "compile", name, "--", ARCH, *flags)

    def test_option_tables_know_every_option_of_each_toolkit(self):
        others = [os.environ.get("KCACHE_TEST_NVCC"), os.environ.get("KCACHE_TEST_NEW_NVCC")]
        for nvcc in filter(None, [self.nvcc, *others]):
            for tool in ("nvcc", "ptxas"):
                text = subprocess.check_output([Path(nvcc).with_name(tool), "--help"], text=True)
                options = set(re.findall(r"^--([\w-]+)", text, re.M))
                self.assertGreater(len(options), 40)
                known = table_names("tool_options.c", f"{tool}_option_table")
                self.assertEqual(options - known, set(), f"{tool} of {nvcc}")

        found = list((BUILD.parent / ".deps").glob("*/targets/*/include/nvrtc.h"))
        for header in [Path(self.nvcc).parents[1] / "include/nvrtc.h", *found]:
            options = set(re.findall(r"^ \*\s+- (?:\\c |`+)--([\w-]+)", header.read_text(), re.M))
            self.assertGreater(len(options), 40, header)
            unknown = options - table_names("nvrtc_options.c", "nvrtc_options")
            self.assertEqual([name for name in unknown if not UNCACHED.search(name)], [], header)


class Links(ToolTest):
    def setUp(self):
        super().setUp()
        self.write("plus.cu", "__device__ int plus(int64_t a) { return a + 41; }\n")
        self.write(
            "k.cu", "__device__ int plus(long);\n__global__ void k(int *p) { *p = plus(*p); }"
        )

    def link(self, *words, **more):
        return self.kcache("link", "-a", "90", *words, **more)

    def test_libraries_are_found_and_those_without_device_code_are_left_out(self):
        self.call("nvcc", "-dc", ARCH, "plus.cu")
        self.call("ar", "rcs", "libplus.a", "plus.o")
        linked = self.link("k.cu", "--", "-L.", "-lplus", "-lm", "-lcudart")
        self.assertNotIn("dropped", linked.stderr)
        self.link("k.cu", "--", "-L.", "-l:libplus.a")
        mistyped = self.link("k.cu", "--", "-L.", "-lpluss", status=1)
        self.assertIn("no -L folder holds libpluss.a", mistyped.stderr)
        self.link("k.cu", "plus.o", "--", "-L.", "-lplus")
        self.assertIn("plus(long) is undefined", self.link("k.cu", status=1).stderr)

        self.write("wide.cu", self.read("k.cu").decode().replace("long", "int64_t"))
        self.link("wide.cu", "plus.o")
        refused = self.link("k.cu", "plus.o", "--", "-Xnvlink", "-use-host-info", status=1)
        self.assertIn("no equivalent of -Xnvlink -use-host-info", refused.stderr)

    def test_kernel_that_launches_a_kernel_gets_the_device_runtime(self):
        self.write("child.cu", "__global__ void c() {}\n__global__ void k() { c<<<1, 1>>>(); }")
        self.link("child.cu")
        self.link("child.cu", "--", "-lcudadevrt")
        self.assertEqual(self.outcomes(), ["compiled", "compiled", "hit", "hit"])
        self.link("child.cu", "--lto")
        self.write("test_cudadevrt.cu", self.read("child.cu").decode())
        self.link("test_cudadevrt.cu")

    def test_inputs_that_hold_only_lto_ir(self):
        only_lto = "-gencode=arch=compute_80,code=lto_80"
        self.call("nvcc", "-fatbin", "-rdc=true", only_lto, "plus.cu")
        self.call("nvcc", "-dc", only_lto, "plus.cu")
        self.call("ar", "rcs", "libplus.a", "plus.o")
        for name in ("plus.fatbin", "plus.o", "libplus.a"):
            self.link("k.cu", name, "--lto")

    def test_common_variables_are_merged(self):
        for name in "ab":
            self.write(
                f"{name}.ptx",
                ".version 8.0\n.target sm_80\n.address_size 64\n.common .global .u32 flag;\n"
                f".visible .entry {name}() {{ st.global.u32 [flag], 1; ret; }}\n",
            )
        self.link("a.ptx", "b.ptx")

    def test_ptx_of_a_library_with_relocatable_code(self):
        code = "-gencode=arch=compute_80,code=[sm_80,compute_80]"
        self.call("nvcc", "-rdc=true", "-shared", "-Xcompiler=-fPIC", code, "k.cu", "plus.cu")
        for arch in ("80", "90"):
            self.assertNotIn("left out", self.kcache("add", "a.out", "-a", arch).stderr)
            ptx = self.kcache("get", "a.out", "-a", arch, "-k", "k", "--emit=ptx").stdout
            self.assertEqual((ptx.count(".entry"), ptx.count(".version")), (1, 1))

    def test_refused_ptx_gets_the_right_advice(self):
        text = ".version 8.0\n.target sm_%s\n.address_size 64\n.visible .entry k() { ret; }\n"
        for target, arch, advice in [("70", "70", "an older toolkit"), ("90a", "100", "own GPU")]:
            self.write("k.ptx", text % target)
            self.assertIn(advice, self.kcache("compile", "k.ptx", "-a", arch, status=None).stderr)
