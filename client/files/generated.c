#include "client/files/generated.h"

#include "lib/base/path.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Each row holds a variable, and the way from the folder that it names to a cache folder. */
static const struct pair cache_folders[] = {
    {"HOME", "/.cache/flashinfer"},
    {"HOME", "/.cache/torch_extensions"},
    {"HOME", "/.cache/tvm-ffi"},
    {"HOME", "/.cache/vllm"},
    {"HOME", "/.deep_gemm"},
    {"HOME", "/.tilelang"},
    {"XDG_CACHE_HOME", "/torch_extensions"},
    {"XDG_CACHE_HOME", "/vllm"},
    {"DG_JIT_CACHE_DIR", ""},
    {"FLASHINFER_WORKSPACE_BASE", "/.cache/flashinfer"},
    {"TILELANG_CACHE_DIR", ""},
    {"TORCH_EXTENSIONS_DIR", ""},
    {"TORCHINDUCTOR_CACHE_DIR", ""},
    {"TVM_FFI_CACHE_DIR", ""},
    {"VLLM_CACHE_ROOT", ""},
};

/* Returns the rest of a real path below $TMPDIR or /tmp, or NULL. */
static const char *below_temporary_folder(struct arena *arena, const char *real)
{
    const char *own = secure_getenv("TMPDIR");
    const char *rest = text_is_empty(own) ? NULL : path_below(real, path_resolve(arena, own));
    return rest ? rest : path_below(real, path_resolve(arena, "/tmp"));
}

/* mkdtemp and mkstemp make a name directly in the temporary folder, for its owner alone. */
bool path_is_temporary(struct arena *arena, const char *path)
{
    const char *real = path_resolve(arena, path);
    const char *rest = below_temporary_folder(arena, real);
    struct stat status;
    return !text_is_empty(rest) && !strchr(rest + 1, '/') && stat(real, &status) == 0 &&
           !(status.st_mode & (S_IRWXG | S_IRWXO));
}

/* A variable may name a folder that holds checkouts and Python environments too. */
static bool is_in_project(struct arena *arena, const char *real, const char *cache)
{
    if (strstr(real, "-packages/"))
        return true;
    for (;; real = path_folder(arena, real)) {
        if (access(arena_format(arena, "%s/.git", real), F_OK) == 0)
            return true;
        if (strlen(real) <= strlen(cache) || arena->failed)
            return false;
    }
}

bool folder_is_in_cache(struct arena *arena, const char *folder)
{
    const char *real = path_resolve(arena, folder);
    for (size_t i = 0; i < COUNT_OF(cache_folders); i++) {
        const char *start = secure_getenv(cache_folders[i].name);
        if (text_is_empty(start))
            continue;
        const char *cache =
            path_resolve(arena, arena_format(arena, "%s%s", start, cache_folders[i].value));
        if (path_below(real, cache))
            return !is_in_project(arena, real, cache);
    }
    const char *rest = below_temporary_folder(arena, real);
    return rest && text_after(rest, "/torchinductor_");
}

bool path_is_in_temporary_folder(struct arena *arena, const char *path)
{
    return below_temporary_folder(arena, path_resolve(arena, path));
}
