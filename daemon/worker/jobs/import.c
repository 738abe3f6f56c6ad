#include "daemon/worker/jobs/import.h"

#include "daemon/worker/binary/container.h"
#include "daemon/worker/binary/cubin.h"
#include "daemon/worker/binary/fatbin.h"
#include "daemon/worker/binary/ptx.h"
#include "daemon/worker/binary/symbols.h"
#include "daemon/worker/sandbox.h"
#include "proto/limits.h"

/* The PTX is kept beside the cubin, so that a newer GPU can also run the image. */
static bool image_make(struct job *job, const struct variant *cubin, const struct variant *ptx,
                       struct image *image)
{
    struct arena *arena = &job->arena;
    *image = (struct image){0};
    struct cubin parsed;
    if (cubin) {
        if (!variant_unpack(arena, cubin, &image->cubin) ||
            !cubin_read(arena, image->cubin, &parsed))
            return false;
        if (parsed.relocatable)
            job->artifact.log =
                "note: this code is relocatable; if it calls code elsewhere, use `kcache link`\n";
        image->cubin_arch =
            arena_text(arena, arch_format(parsed.arch.suffix ? parsed.arch : cubin->arch).text);
    }
    if (ptx) {
        struct bytes text;
        struct arch target;
        if (!variant_unpack(arena, ptx, &text) ||
            !ptx_read_target((const char *)text.data, &target))
            return false;
        image->ptx = ptx_plain(arena, (const char *)text.data);
        image->ptx_arch = arena_text(arena, arch_format(target).text);
    }
    symbols_fill(arena, image, cubin ? &parsed : NULL);
    return true;
}

/* nvcc adds an empty module of its own, which an import ignores. */
static bool image_is_empty(const struct image *image)
{
    return !image->kernels.count && !image->variables.count;
}

static bool unit_may_have_code(struct job *job, const struct fatbin_module *unit)
{
    struct image image;
    const struct variant *any = unit->items;
    return !any ||
           !image_make(job, any->arch.ptx_only ? NULL : any, any->arch.ptx_only ? any : NULL,
                       &image) ||
           !image_is_empty(&image);
}

bool import_run(struct job *job)
{
    struct arena *arena = &job->arena;
    struct artifact *artifact = &job->artifact;
    struct units units;
    artifact->toolchain = "another toolchain";
    artifact->log = "";
    sandbox_apply(&job->submission);
    if (job->submission.inputs.count != 1)
        return FAIL(&job->error, STATUS_INVALID, "an import takes one file");
    if (!container_read(arena, job->submission.inputs.items[0], &units, &job->error))
        return FAIL(&job->error, job->error.status, "it %s", job->error.text);

    struct units unusable = {0};
    uint64_t total = 0;
    LIST_EACH (unit, &units) {
        const struct variant *cubin =
            job->arch.ptx_only ? NULL : unit_choose(unit, job->arch.number, false);
        const struct variant *ptx = unit_choose(unit, job->arch.number, true);
        struct image image;
        total += (cubin ? cubin->size : 0) + (ptx ? ptx->size : 0);
        if (total > LIMIT_ARTIFACT_BYTES)
            return FAIL(&job->error, STATUS_LIMIT, "its code is past the limit of %zu MiB",
                        LIMIT_ARTIFACT_BYTES / MIB);
        if (!image_make(job, cubin, ptx, &image))
            return FAIL(&job->error, STATUS_INVALID, "its code is damaged: copy or build it again");
        if (!image_is_empty(&image))
            LIST_PUSH(arena, &artifact->images, image);
        else if (!cubin && !ptx && unit_may_have_code(job, unit))
            LIST_PUSH(arena, &unusable, *unit);
    }

    if (!artifact->images.count && unusable.count)
        return FAIL(&job->error, STATUS_NOT_FOUND,
                    "it has no code that such a GPU can run, only %s: build it for this one too",
                    units_describe(arena, &unusable));
    if (!artifact->images.count)
        return FAIL(&job->error, STATUS_NOT_FOUND,
                    "it has no kernels; if it is a plugin, use `kcache link`");

    if (unusable.count)
        artifact->log = arena_format(arena, "%snote: left out modules that have code only for %s\n",
                                     artifact->log, units_describe(arena, &unusable));
    return true;
}
