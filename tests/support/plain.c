#include "tests/support/plain.h"

#include "client/client.h"
#include "lib/base/file.h"
#include "proto/limits.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#define NVRTC(name, ...) ((int (*)(__VA_ARGS__))dlsym(library_get(), name))

static void need(bool condition, const char *problem)
{
    if (!condition) {
        fprintf(stderr, "%s\n", problem);
        exit(EXIT_FAILURE);
    }
}

static const struct toolchain *toolchain_need(void)
{
    struct error error;
    kcache_client *client = client_resolve(NULL, &error);
    const struct toolchain *toolchain = client ? client_toolchain(client, &error) : NULL;
    need(toolchain, error.text);
    return toolchain;
}

static void *library_get(void)
{
    static void *library;
    if (!library && dlopen(toolchain_need()->builtins, RTLD_NOW))
        library = dlopen(toolchain_need()->library, RTLD_NOW);
    need(library, "cannot load NVRTC");
    return library;
}

struct texts plain_toolkit_options(struct arena *arena)
{
    struct texts options = {0};
    LIST_EACH (folder, &toolchain_need()->includes) {
        LIST_PUSH(arena, &options, arena_format(arena, "-I%s/cccl", *folder));
        LIST_PUSH(arena, &options, arena_format(arena, "-I%s", *folder));
    }
    return options;
}

static struct bytes output_get(struct arena *arena, void *program, const char *name)
{
    size_t size = 0;
    NVRTC(arena_format(arena, "%sSize", name), void *, size_t *)(program, &size);
    char *data = arena_new(arena, size + 1, 1);
    if (size)
        NVRTC(name, void *, char *)(program, data);
    return bytes_of(data, size);
}

static struct texts options_make(struct arena *arena, const kcache_request *request, bool toolkit,
                                 bool cached)
{
    struct texts options = {0};
    int major;
    int minor;
    NVRTC("nvrtcVersion", int *, int *)(&major, &minor);
    LIST_PUSH(arena, &options, arena_format(arena, "-arch=%s", request->arch));
    if (major * 100 + minor >= 1209 && !cached)
        LIST_PUSH(arena, &options, "-no-cache");
    for (size_t i = 0; i < request->option_count; i++)
        LIST_PUSH(arena, &options, request->options[i]);
    struct texts more = toolkit ? plain_toolkit_options(arena) : (struct texts){0};
    LIST_EACH (option, &more)
        LIST_PUSH(arena, &options, *option);
    return options;
}

static struct plain_result program_compile(struct arena *arena, const kcache_request *request,
                                           struct texts options)
{
    struct loaded_file file = {.content.data = (const uint8_t *)request->source};
    struct error error;
    need(request->source || file_load(arena, request->path, LIMIT_FILE_BYTES, NULL, &file, &error),
         error.text);

    void *program;
    NVRTC("nvrtcCreateProgram", void **, const void *, const char *, int, void *, void *)
    (&program, file.content.data, request->path, 0, NULL, NULL);
    for (size_t i = 0; i < request->name_count; i++)
        NVRTC("nvrtcAddNameExpression", void *, const char *)(program, request->names[i]);
    int status = NVRTC("nvrtcCompileProgram", void *, int,
                       const char **)(program, (int)options.count, options.items);
    struct plain_result result = {
        .status = status,
        .ptx = (const char *)output_get(arena, program, "nvrtcGetPTX").data,
        .log = (const char *)output_get(arena, program, "nvrtcGetProgramLog").data,
        .cubin = output_get(arena, program, "nvrtcGetCUBIN"),
        .ltoir = output_get(arena, program, "nvrtcGetLTOIR"),
    };
    NVRTC("nvrtcDestroyProgram", void **)(&program);
    return result;
}

struct plain_result plain_compile(struct arena *arena, const kcache_request *request, bool toolkit)
{
    return program_compile(arena, request, options_make(arena, request, toolkit, false));
}

struct plain_result plain_compile_cached(struct arena *arena, const kcache_request *request)
{
    return program_compile(arena, request, options_make(arena, request, true, true));
}
