#include "cli/output/fatbin.h"

#include "cli/output/print.h"
#include "lib/cuda/arch.h"

#include <dlfcn.h>

/* These declarations repeat the part of nvFatbin.h that is used here. Zero means success. */
typedef struct nvfatbin *handle_t;

struct writer {
    const char *(*describe)(int);
    int (*create)(handle_t *, const char **, size_t);
    int (*destroy)(handle_t *);
    int (*add_cubin)(handle_t, const void *, size_t, const char *, const char *);
    int (*add_ptx)(handle_t, const char *, size_t, const char *, const char *, const char *);
    int (*size)(handle_t, size_t *);
    int (*get)(handle_t, void *);
};

static bool writer_load(struct command *command, struct writer *writer, struct error *error)
{
    const struct toolchain *toolchain = client_toolchain(command->client, error);
    const char *const names[] = {
        toolchain ? toolchain_neighbour(toolchain, &command->arena, "nvfatbin", "nvfatbin") : NULL,
        "libnvfatbin.so.13", "libnvfatbin.so.12"};
    void *library = NULL;
    for (size_t i = 0; !library && i < COUNT_OF(names); i++)
        library = names[i] ? dlopen(names[i], RTLD_NOW | RTLD_LOCAL) : NULL;
#define IMPORT(member, name)                                                                       \
    (writer->member = (__typeof__(writer->member))dlsym(library, "nvFatbin" #name))
    return (library && IMPORT(describe, GetErrorString) && IMPORT(create, Create) &&
            IMPORT(destroy, Destroy) && IMPORT(add_cubin, AddCubin) && IMPORT(add_ptx, AddPTX) &&
            IMPORT(size, Size) && IMPORT(get, Get)) ||
           FAIL(
               error, STATUS_TOOLCHAIN,
               "a fatbin needs libnvfatbin, beside NVRTC or on LD_LIBRARY_PATH: it comes with CUDA "
               "12.4 and later, as conda-forge's libnvfatbin, and as the nvidia-nvfatbin wheel");
}

static struct arch part_arch(const struct fatbin_part *part, bool of_cubin)
{
    struct arch arch = {0};
    struct error ignored;
    arch_parse(image_arch(part->artifact, part->image, of_cubin), &arch, &ignored);
    return arch;
}

static bool has_whole_ptx(const struct fatbin_part *part)
{
    return *part->image->ptx && !strstr(part->image->ptx, PTX_MODULE_SEPARATOR);
}

static const struct fatbin_part *newest_portable_find(const struct fatbin_parts *parts)
{
    const struct fatbin_part *newest = NULL;
    LIST_EACH (part, parts)
        if (has_whole_ptx(part) && !part_arch(part, false).suffix &&
            (!newest || part_arch(part, false).number > part_arch(newest, false).number))
            newest = part;
    return newest;
}

/* Two requested architectures may have been served by one entry, so `added` lists what is there. */
static int code_add(struct arena *arena, const struct writer *writer, handle_t handle,
                    const struct fatbin_part *part, bool cubin, struct texts *added)
{
    const struct image *image = part->image;
    struct arch arch = part_arch(part, cubin);
    arch.ptx_only = !cubin;
    const char *name = arena_text(arena, arch_format(arch).text);
    if (texts_contain(added, name))
        return 0;
    LIST_PUSH(arena, added, name);
    const char *number = strchr(name, '_') + 1;
    return cubin ? writer->add_cubin(handle, arena_copy(arena, image->cubin).data,
                                     image->cubin.size, number, part->artifact->name)
                 : writer->add_ptx(handle, image->ptx, strlen(image->ptx) + 1, number,
                                   part->artifact->name, "");
}

bool fatbin_make(struct command *command, const struct fatbin_parts *parts, struct bytes *fatbin,
                 struct error *error)
{
    struct arena *arena = &command->arena;
    struct writer writer;
    LIST_EACH (part, parts)
        if (!part->image->cubin.size && !has_whole_ptx(part))
            return FAIL(error, STATUS_NOT_FOUND,
                        "the entry for %s (%s) has no cubin or PTX for a fatbin",
                        part->artifact->name, part->artifact->arch);
    if (!writer_load(command, &writer, error))
        return false;

    /* Older drivers cannot read the compression of newer writers. */
    const char *options[] = {"-compress=false"};
    const struct fatbin_part *portable = newest_portable_find(parts);
    struct texts added = {0};
    handle_t handle = NULL;
    int result = writer.create(&handle, options, COUNT_OF(options));
    LIST_EACH (part, parts)
        if (!result)
            result = code_add(arena, &writer, handle, part, part->image->cubin.size, &added);
    if (!result && portable)
        result = code_add(arena, &writer, handle, portable, false, &added);
    if (!result && !(result = writer.size(handle, &fatbin->size))) {
        void *data = arena_new(arena, fatbin->size, 1);
        fatbin->data = data;
        result = writer.get(handle, data);
    }
    if (handle)
        writer.destroy(&handle);
    if (!result && !portable)
        output_warning("the fatbin has no PTX that later GPUs can run");
    return !result || FAIL(error, STATUS_TOOLCHAIN, "nvFatbin cannot write the fatbin: %s",
                           writer.describe(result));
}
