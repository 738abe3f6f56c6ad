#include "lib/cuda/toolchain.h"

#include "lib/base/buffer.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define OLDEST_MAJOR 12
#define NEWEST_MAJOR 15
#define NEWEST_MINOR 15

#if defined(__aarch64__)
#define TARGET "sbsa-linux"
#define TRIPLET "aarch64-linux-gnu"
#else
#define TARGET "x86_64-linux"
#define TRIPLET "x86_64-linux-gnu"
#endif

#define INSTALL_ADVICE                                                                             \
    "install CUDA 12 or later, or conda-forge's cuda-nvrtc, or the nvidia-cuda-nvrtc wheel; or "   \
    "set KCACHE_NVRTC to a toolkit's folder"

static bool path_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

/* Returns the path of NVRTC under `folder`, or NULL. The folder may be a toolkit, a conda
 * environment, an install prefix or a folder of wheels. */
static const char *folder_search(struct arena *arena, const char *folder)
{
    static const char *const places[] = {
        "/lib64",
        "/lib",
        ("/targets/" TARGET "/lib"),
        ("/lib/" TRIPLET),
        "/nvidia/cu13/lib",
        "/nvidia/cuda_nvrtc/lib",
        "/cu13/lib",
        "/cuda_nvrtc/lib",
        "",
    };
    if (text_is_empty(folder) || !path_exists(folder))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        if (!path_exists(arena_format(arena, "%s%s", folder, places[i])))
            continue;
        for (int major = NEWEST_MAJOR; major >= OLDEST_MAJOR; major--) {
            const char *path = arena_format(arena, "%s%s/libnvrtc.so.%d", folder, places[i], major);
            if (path_exists(path))
                return path;
        }
    }
    return NULL;
}

static int version_compare_descending(const void *a, const void *b)
{
    return strverscmp(*(char *const *)b, *(char *const *)a);
}

/* Searches the folders that match `pattern` under `prefix`, highest version first. */
static const char *pattern_search(struct arena *arena, const char *prefix, const char *pattern)
{
    if (text_is_empty(prefix))
        return NULL;
    struct buffer quoted = {0};
    for (; *prefix; prefix++) {
        buffer_append(&quoted, "\\", strchr("*?[\\", *prefix) != NULL);
        buffer_append(&quoted, prefix, 1);
    }
    buffer_append_text(&quoted, pattern);

    glob_t matches = {0};
    const char *found = NULL;
    if (glob(buffer_finish_text(&quoted, arena), GLOB_NOSORT, NULL, &matches) == 0) {
        qsort(matches.gl_pathv, matches.gl_pathc, sizeof *matches.gl_pathv,
              version_compare_descending);
        for (size_t i = 0; i < matches.gl_pathc && !found; i++)
            found = folder_search(arena, matches.gl_pathv[i]);
    }
    globfree(&matches);
    return found;
}

/* If this code was loaded from kcache's wheel, searches NVIDIA's wheels in the same environment.
 * This works even if that environment's Python is not on PATH. */
static const char *sibling_wheels_search(struct arena *arena)
{
    static const char marker[] = "/kcache/_native/";
    Dl_info self;
    const char *end =
        dladdr(marker, &self) && self.dli_fname ? strstr(self.dli_fname, marker) : NULL;
    return end ? folder_search(arena, arena_format(arena, "%.*s/nvidia",
                                                   (int)(end - self.dli_fname), self.dli_fname))
               : NULL;
}

static const char *wheels_search(struct arena *arena)
{
    const char *found = sibling_wheels_search(arena);
    struct texts folders = text_split(arena, secure_getenv("PYTHONPATH"), ":");
    LIST_EACH (folder, &folders)
        if (!found)
            found = folder_search(arena,
                                  path_absolute(arena, arena_format(arena, "%s/nvidia", *folder)));

    const char *python = path_search(arena, "python3");
    const char *home = secure_getenv("HOME");
    const char *prefixes[] = {
        secure_getenv("VIRTUAL_ENV"),
        secure_getenv("CONDA_PREFIX"),
        python ? path_folder(arena, path_folder(arena, python)) : NULL,
        text_is_empty(home) ? NULL : arena_format(arena, "%s/.local", home),
        "/usr/local",
    };
    for (size_t i = 0; i < COUNT_OF(prefixes) && !found; i++)
        found = pattern_search(arena, prefixes[i], "/lib*/python3*/*-packages/nvidia");
    return found;
}

static bool library_record(struct toolchain *toolchain, const char *source, const char *path)
{
    toolchain->found_by = source;
    toolchain->path = path ? path_absolute(&toolchain->arena, path) : NULL;
    return path;
}

static bool variable_search(struct toolchain *toolchain, const char *variable)
{
    return library_record(toolchain, variable,
                          folder_search(&toolchain->arena, secure_getenv(variable)));
}

static bool library_find(struct toolchain *toolchain, const char *named, struct error *error)
{
    struct arena *arena = &toolchain->arena;
    if (text_equal(named, "none"))
        return FAIL(error, STATUS_TOOLCHAIN, "KCACHE_NVRTC is none: unset it to compile");
    if (*named) {
        struct stat status;
        bool is_file = stat(named, &status) == 0 && !S_ISDIR(status.st_mode);
        return library_record(toolchain, "KCACHE_NVRTC",
                              is_file ? named : folder_search(arena, named)) ||
               FAIL(error, STATUS_TOOLCHAIN,
                    "there is no NVRTC at %s: set KCACHE_NVRTC to libnvrtc.so, or to the folder of "
                    "a toolkit (CUDA 12 or later), or unset it",
                    named);
    }
    return variable_search(toolchain, "CUDA_HOME") || variable_search(toolchain, "CUDA_PATH") ||
           variable_search(toolchain, "CONDA_PREFIX") ||
           library_record(toolchain, "a Python wheel", wheels_search(arena)) ||
           library_record(toolchain, "the default folder",
                          folder_search(arena, "/usr/local/cuda")) ||
           library_record(toolchain, "the default folder",
                          pattern_search(arena, "/usr/local", "/cuda-*")) ||
           library_record(toolchain, "the distribution", folder_search(arena, "/opt/cuda")) ||
           library_record(toolchain, "the distribution", folder_search(arena, "/usr")) ||
           FAIL(error, STATUS_TOOLCHAIN, "cannot find NVRTC: " INSTALL_ADVICE);
}

/* Finds the builtins library, whose name holds NVRTC's major and minor version. If NVRTC's file
 * name omits either number, the highest version present is chosen. The worker detects a wrong
 * choice. */
static bool builtins_search(struct toolchain *toolchain, const char *folder)
{
    const char *name = text_base_name(toolchain->library);
    const char *numbers = strstr(name, ".so.");
    char *rest = "";
    long named_major = numbers ? strtol(numbers + strlen(".so."), &rest, 10) : -1;
    long named_minor = *rest == '.' ? strtol(rest + 1, NULL, 10) : -1;

    char path[PATH_MAX];
    for (long major = NEWEST_MAJOR; major >= OLDEST_MAJOR; major--) {
        for (long minor = NEWEST_MINOR; minor >= 0; minor--) {
            if ((named_major >= 0 && major != named_major) ||
                (named_minor >= 0 && minor != named_minor))
                continue;
            snprintf(path, sizeof path, "%s/libnvrtc-builtins%s.so.%ld.%ld", folder,
                     strstr(name, ".alt.") ? ".alt" : "", major, minor);
            if (path_exists(path)) {
                toolchain->builtins = arena_text(&toolchain->arena, path);
                toolchain->version = arena_format(&toolchain->arena, "%ld.%ld", major, minor);
                return true;
            }
        }
    }
    return false;
}

static void includes_find(struct toolchain *toolchain, const char *library_folder)
{
    static const char *const wheels[] = {"cuda_runtime", "cuda_cccl", "cuda_nvcc", "curand"};
    struct arena *arena = &toolchain->arena;
    const char *prefix = path_folder(arena, library_folder);
    if (text_ends_with(prefix, "/cuda_nvrtc")) {
        for (size_t i = 0; i < COUNT_OF(wheels); i++) {
            const char *folder =
                arena_format(arena, "%s/%s/include", path_folder(arena, prefix), wheels[i]);
            if (path_exists(folder))
                LIST_PUSH(arena, &toolchain->includes, folder);
        }
        return;
    }
    if (text_ends_with(library_folder, "/lib/" TRIPLET))
        prefix = path_folder(arena, prefix);
    if (path_exists(arena_format(arena, "%s/include/cuda_fp16.h", prefix)))
        LIST_PUSH(arena, &toolchain->includes, arena_format(arena, "%s/include", prefix));
}

static uint64_t libraries_stat_hash(const struct toolchain *toolchain)
{
    struct stat library;
    struct stat builtins;
    if (stat(toolchain->path, &library) != 0 || stat(toolchain->builtins, &builtins) != 0)
        return 0;
    return file_stat_hash(&library) ^ file_stat_hash(&builtins) << 1;
}

static bool toolchain_find(struct toolchain *toolchain, const char *named, struct error *error)
{
    struct arena *arena = &toolchain->arena;
    if (!library_find(toolchain, named, error))
        return false;
    toolchain->library = path_resolve(arena, toolchain->path);
    const char *folders[] = {path_folder(arena, toolchain->library),
                             path_folder(arena, toolchain->path)};
    if (!builtins_search(toolchain, folders[0]) && !builtins_search(toolchain, folders[1]))
        return build_id_read(toolchain->library, "", &toolchain->build, error) &&
               FAIL(error, STATUS_TOOLCHAIN,
                    "there is no libnvrtc-builtins of CUDA 12 or later beside %s: " INSTALL_ADVICE,
                    toolchain->library);
    for (size_t i = 0; i < COUNT_OF(folders) && !toolchain->includes.count; i++)
        includes_find(toolchain, folders[i]);

    /* Take the stat hash before reading the build-ids. If a library is replaced between the two
     * steps, the next toolchain_is_current then notices. */
    toolchain->stamp = libraries_stat_hash(toolchain);
    return build_id_read(toolchain->library, toolchain->builtins, &toolchain->build, error);
}

struct toolchain *toolchain_new(const char *named, struct error *error)
{
    struct toolchain *toolchain = memory_new(sizeof *toolchain);
    bool found = toolchain && toolchain_find(toolchain, named, error);
    if (!toolchain || toolchain->arena.failed)
        found = FAIL_MEMORY(error);
    if (found)
        return toolchain;
    toolchains_free(toolchain);
    return NULL;
}

bool toolchain_is_current(const struct toolchain *toolchain)
{
    return toolchain->stamp && toolchain->stamp == libraries_stat_hash(toolchain);
}

const char *toolchain_neighbour(const struct toolchain *toolchain, struct arena *arena,
                                const char *wheel, const char *name)
{
    const char *const places[] = {"", arena_format(arena, "/../../%s/lib", wheel)};
    const char *const neighbours[] = {toolchain->library, toolchain->path};
    for (size_t i = 0; i < COUNT_OF(places) * COUNT_OF(neighbours); i++) {
        const char *path =
            arena_format(arena, "%s%s/lib%s.so.%ld", path_folder(arena, neighbours[i % 2]),
                         places[i / 2], name, strtol(toolchain->version, NULL, 10));
        if (path_exists(path))
            return path;
    }
    return NULL;
}

bool toolchain_linker(const struct toolchain *toolchain, struct arena *arena, const char **library,
                      const char **build, struct error *error)
{
    const char *path = toolchain_neighbour(toolchain, arena, "nvjitlink", "nvJitLink");
    struct build_id id;
    if (path) {
        *library = path;
        if (!build_id_read(path, "", &id, error))
            return false;
        *build = arena_text(arena, id.text);
        return true;
    }
    return FAIL(error, STATUS_TOOLCHAIN,
                "there is no nvJitLink beside %s: install conda-forge's libnvjitlink, or the "
                "nvidia-nvjitlink wheel",
                toolchain->library);
}

void toolchains_free(struct toolchain *newest)
{
    while (newest) {
        struct toolchain *older = newest->older;
        arena_release(&newest->arena);
        free(newest);
        newest = older;
    }
}
