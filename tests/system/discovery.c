/* Tests how kcache finds NVRTC, and notices that NVRTC has been replaced. The toolkits here are
 * copies of the installed toolkit, in the layout of each kind of installation. */
#include "client/client.h"
#include "lib/base/hash.h"
#include "tests/support/compile.h"

#include <stdio.h>
#include <stdlib.h>

static const struct toolchain *installed(void)
{
    static kcache_client *client;
    struct error error;
    if (!client)
        ck_assert_int_eq(kcache_client_new(NULL, &client, NULL), KCACHE_OK);
    const struct toolchain *toolchain = client_toolchain(client, &error);
    ck_assert_msg(toolchain, "%s", error.text);
    return toolchain;
}

static const char *library_name(void)
{
    return FORMAT("libnvrtc.so.%ld", strtol(installed()->version, NULL, 10));
}

/* Copies NVRTC into `folder`. A hard link would change the installed library's ctime while other
 * tests are using it. */
static void toolkit_place(const char *folder)
{
    SHELL(FORMAT("mkdir -p '%s'; cp '%s' '%s'; cp '%s' '%s/%s'", folder, installed()->builtins,
                 folder, installed()->library, folder, library_name()));
}

/* Changes the build ID of the builtins library in `folder`, as an update within a version would. */
static void builtins_rebuild(const char *folder)
{
    const char *path = FORMAT("%s/%s", folder, text_base_name(installed()->builtins));
    struct bytes content = file_read(path);
    struct hash id;
    ck_assert(hash_parse(FORMAT("%.32s", strchr(installed()->build.text, '+') + 1), 0, &id));
    uint8_t *found = memmem(content.data, content.size, &id, sizeof id);
    ck_assert_ptr_nonnull(found);
    *found ^= 1;
    file_write_bytes("new.so", content);
    ck_assert_int_eq(rename("new.so", path), 0);
}

TEST(nvrtc_is_searched_for_in_the_documented_order)
{
    static const struct {
        const char *variable, *root, *folder;
    } places[] = {
        {"KCACHE_NVRTC", "named", "named/lib64"},
        {"CUDA_HOME", "home", "home/lib64"},
        {"CUDA_PATH", "path", "path/lib"},
        {"CONDA_PREFIX", "conda", "conda/lib"},
        {"PYTHONPATH", "target", "target/nvidia/cu13/lib"},
        {"VIRTUAL_ENV", "venv [1]", "venv [1]/lib/python3.12/site-packages/nvidia/cuda_nvrtc/lib"},
    };
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        toolkit_place(places[i].folder);
        setenv(places[i].variable, in_sandbox(places[i].root), true);
    }
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        assert_contains(KCACHE(0, "doctor").out,
                        FORMAT("%s/%s, from", in_sandbox(places[i].folder), library_name()));
        unsetenv(places[i].variable);
    }
}

TEST(nvrtc_from_a_wheel_uses_its_own_builtins_and_the_headers_of_sibling_wheels)
{
    toolkit_place("site/nvidia/cuda_nvrtc/lib");
    file_write("site/nvidia/cuda_runtime/include/runtime.h", "#include <sub/cccl.h>\n");
    file_write("site/nvidia/cuda_cccl/include/sub/cccl.h", "#define VALUE 101\n");
    setenv("KCACHE_NVRTC", "site", true);
    assert_value(COMPILE(COMPILED, .source = "#include <runtime.h>\n" PROBE), 101);
    COMPILE(HIT, .source = "#include <runtime.h>\n" PROBE);

    const char *maps = (const char *)file_read(FORMAT("/proc/%d/maps", only_worker())).data;
    assert_contains(maps, in_sandbox("site/nvidia/cuda_nvrtc/lib/libnvrtc-builtins"));
    assert_lacks(maps, path_resolve(&scratch, installed()->builtins));
}

TEST(another_build_of_the_same_version_is_a_miss_with_no_restart)
{
    toolkit_place("kit/lib");
    file_write("k.cu", "#define VALUE 1\n" PROBE);
    setenv("KCACHE_NVRTC", "kit", true);
    COMPILE(COMPILED, .path = "k.cu");
    long long pid = number_field(status_now(), "pid");

    builtins_rebuild("kit/lib");
    assert_contains(KCACHE(0, "why", "k.cu", "-a", "80").out,
                    "toolchain: it was made by another build");
    COMPILE(COMPILED, .path = "k.cu");
    COMPILE(HIT, .path = "k.cu");
    ck_assert_int_eq(number_field(status_now(), "pid"), pid);
}

TEST(broken_toolkit_is_named)
{
    toolkit_place("kit/lib");
    SHELL("rm kit/lib/libnvrtc-builtins*");
    file_write("k.cu", PROBE);
    file_write("text.so", "not a library");
    setenv("KCACHE_NVRTC", "kit", true);
    assert_contains(KCACHE(1, "compile", "k.cu", "-a", "80").err, "no libnvrtc-builtins");
    setenv("KCACHE_NVRTC", "text.so", true);
    assert_contains(KCACHE(1, "compile", "k.cu", "-a", "80").err,
                    "text.so is not a 64-bit shared library");
}

/* tests/support/file_probe.c behaves like NVRTC, but also opens a file that no manifest would
 * list. */
TEST(compile_that_reads_a_file_by_an_untracked_call_is_never_cached)
{
    toolkit_place("kit/lib");
    SHELL(FORMAT("cp '%s' kit/lib/libfile_probe.so; mv kit/lib/%s kit/lib/real.so",
                 in_build("tests/libfile_probe.so"), library_name()));
    setenv("KCACHE_NVRTC", "kit/lib/libfile_probe.so", true);
    file_write("k.cu", "#define VALUE 1\n" PROBE);
    assert_contains(KCACHE(0, "compile", "k.cu", "-a", "80").err,
                    "not cached: the compiler called open on /etc/passwd");
    ck_assert_int_eq(counted("entries"), 0);
}
