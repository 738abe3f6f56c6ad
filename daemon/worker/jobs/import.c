#include "daemon/worker/jobs/import.h"

#include "binary/container.h"
#include "binary/cubin.h"
#include "binary/fatbin.h"
#include "binary/ptx.h"
#include "binary/symbols.h"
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

static bool images_share_kernel(const struct image *one, const struct image *other)
{
    LIST_EACH (kernel, &one->kernels)
        if (other->kernels.count && text_equal(kernel->name, other->kernels.items[0].name))
            return true;
    return false;
}

/* Returns true if the unit may have code that is not in the joined PTX. */
static bool unit_may_have_code(struct job *job, const struct fatbin_module *unit,
                               const struct image *joined)
{
    struct image image;
    const struct variant *any = unit->items;
    if (!any)
        return !joined->ptx;
    return !image_make(job, any->arch.ptx_only ? NULL : any, any->arch.ptx_only ? any : NULL,
                       &image) ||
           (!image_is_empty(&image) && !images_share_kernel(joined, &image));
}

/* The device link of -rdc=true keeps only cubins, so a library's PTX is in the inputs of that link.
 * Joins their PTX into `joined`. An input may have none, as the device runtime has none. */
static bool link_inputs_join(struct job *job, const struct units *units, struct image *joined)
{
    struct buffer text = {0};
    struct arch newest = {0};
    bool sound = true;
    LIST_EACH (unit, units) {
        const struct variant *ptx = unit_choose(unit, job->arch.number, true);
        struct image part;
        if (!unit->is_link_input || !ptx || text.size > LIMIT_ARTIFACT_BYTES ||
            !(sound = sound && image_make(job, NULL, ptx, &part)))
            continue;
        buffer_append_text(&text, text.size ? PTX_MODULE_SEPARATOR : "");
        buffer_append_text(&text, part.ptx);
        if (ptx->arch.number > newest.number || ptx->arch.suffix)
            newest = ptx->arch;
    }
    const char *ptx = buffer_finish_text(&text, &job->arena);
    if (*ptx) {
        *joined = (struct image){.ptx = ptx,
                                 .ptx_arch = arena_text(&job->arena, arch_format(newest).text)};
        symbols_fill(&job->arena, joined, NULL);
    }
    return sound;
}

/* Puts the joined PTX beside the cubin that was linked from it, or else into an image of its own.
 */
static void joined_ptx_add(struct job *job, struct image joined)
{
    LIST_EACH (image, &job->artifact.images) {
        if (image->ptx || !images_share_kernel(&joined, image))
            continue;
        image->ptx = joined.ptx;
        image->ptx_arch = joined.ptx_arch;
        return;
    }
    LIST_PUSH(&job->arena, &job->artifact.images, joined);
}

static bool units_import(struct job *job, const struct units *units, struct units *unusable)
{
    struct image joined = {0};
    bool sound = link_inputs_join(job, units, &joined);
    uint64_t total = 0;
    for (const struct fatbin_module *unit = units->items;
         sound && unit < units->items + units->count; unit++) {
        const struct variant *cubin =
            job->arch.ptx_only ? NULL : unit_choose(unit, job->arch.number, false);
        const struct variant *ptx = unit_choose(unit, job->arch.number, true);
        struct image image;
        if (unit->is_link_input)
            continue;
        total += (cubin ? cubin->size : 0) + (ptx ? ptx->size : 0);
        if (total > LIMIT_ARTIFACT_BYTES)
            return FAIL(&job->error, STATUS_LIMIT, "its code is past the limit of %zu MiB",
                        LIMIT_ARTIFACT_BYTES / MIB);
        sound = image_make(job, cubin, ptx, &image);
        if (!image_is_empty(&image))
            LIST_PUSH(&job->arena, &job->artifact.images, image);
        else if (!cubin && !ptx && unit_may_have_code(job, unit, &joined))
            LIST_PUSH(&job->arena, unusable, *unit);
    }
    if (!image_is_empty(&joined))
        joined_ptx_add(job, joined);
    return sound ||
           FAIL(&job->error, STATUS_INVALID, "its code is damaged: copy or build it again");
}

bool import_run(struct job *job)
{
    struct arena *arena = &job->arena;
    struct artifact *artifact = &job->artifact;
    struct units units;
    artifact->toolchain = ADDED_TOOLCHAIN;
    artifact->log = "";
    sandbox_apply(&job->submission);
    if (job->submission.inputs.count != 1)
        return FAIL(&job->error, STATUS_INVALID, "an import takes one file");
    if (!container_read(arena, job->submission.inputs.items[0], &units, &job->error))
        return FAIL(&job->error, job->error.status, "it %s", job->error.text);

    struct units unusable = {0};
    if (!units_import(job, &units, &unusable))
        return false;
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
