#include "client/artifact.h"

#include "client/kernel_lookup.h"
#include "lib/base/memory.h"
#include "lib/cuda/arch.h"

#include <stdalign.h>
#include <stdlib.h>

_Static_assert((int)KCACHE_OUTCOME_COMPILED == (int)OUTCOME_COMPILED &&
                   (int)KCACHE_OUTCOME_HIT == (int)OUTCOME_HIT &&
                   (int)KCACHE_OUTCOME_JOINED == (int)OUTCOME_JOINED &&
                   (int)KCACHE_OUTCOME_SEED == (int)OUTCOME_SEED &&
                   (int)KCACHE_OUTCOME_REMOTE == (int)OUTCOME_REMOTE,
               "the wire's outcomes are the public ones");

/* A caller may read compiled code as structs, but code lies at any offset in an encoded record. */
static struct bytes code_align(struct arena *arena, struct bytes code)
{
    return code.size && (uintptr_t)code.data % alignof(max_align_t) == 0 ? code
                                                                         : arena_copy(arena, code);
}

/* The byte after an output belongs to the head of another field, which has been decoded. */
static struct bytes output_align(struct arena *arena, struct bytes content)
{
    content = code_align(arena, content);
    if (content.size)
        ((uint8_t *)content.data)[content.size] = '\0';
    return content;
}

/* Places the copy so that its main part need not be copied again. */
static struct bytes encoded_copy(struct arena *arena, struct bytes encoded)
{
    struct arena scratch = {0};
    size_t padding = -artifact_main_offset(&scratch, encoded) % alignof(max_align_t);
    arena_release(&scratch);
    uint8_t *copy = arena_reserve(arena, padding + encoded.size + 1);
    return copy && encoded.size
               ? bytes_of(memcpy(copy + padding, encoded.data, encoded.size), encoded.size)
               : bytes_of("", 0);
}

static bool artifact_fill(kcache_artifact *artifact, const struct answer *answer,
                          struct arena *owner, struct error *error)
{
    struct arena *arena = &artifact->arena;
    if (owner) {
        *arena = *owner;
        *owner = (struct arena){0};
    }
    struct bytes encoded = owner ? answer->artifact : encoded_copy(arena, answer->artifact);
    if (arena->failed)
        return FAIL_MEMORY(error);
    if (!record_decode(arena, &artifact_schema, encoded, &artifact->record, error))
        return false;

    LIST_EACH (image, &artifact->record.images) {
        image->cubin = code_align(arena, image->cubin);
        image->ltoir = code_align(arena, image->ltoir);
    }
    LIST_EACH (output, &artifact->record.outputs)
        output->content = output_align(arena, output->content);
    artifact->key = hash_format(answer->key);
    artifact->outcome = (kcache_outcome)answer->outcome;
    artifact->log = artifact->record.log;
    return !arena->failed || FAIL_MEMORY(error);
}

kcache_artifact *artifact_new(const struct answer *answer, struct arena *owner, struct error *error)
{
    kcache_artifact *artifact = memory_new(sizeof *artifact);
    if (!artifact) {
        error_set(error, STATUS_MEMORY, "out of memory");
        return NULL;
    }
    artifact->holders = 1;
    if (artifact_fill(artifact, answer, owner, error))
        return artifact;
    kcache_artifact_free(artifact);
    return NULL;
}

void artifact_restrict(struct artifact *artifact, const char *arch)
{
    struct arch asked;
    struct error ignored;
    if (text_equal(arch, artifact->arch) || !arch_parse(arch, &asked, &ignored))
        return;
    LIST_EACH (image, &artifact->images) {
        if (!image_rank(artifact, image, true, asked.number))
            image->cubin.size = 0;
        if (!image_rank(artifact, image, false, asked.number))
            image->ptx = "";
    }
}

kcache_artifact *artifact_retain(const kcache_artifact *artifact)
{
    kcache_artifact *held = (kcache_artifact *)artifact;
    __atomic_add_fetch(&held->holders, 1, __ATOMIC_RELAXED);
    return held;
}

void kcache_artifact_free(kcache_artifact *artifact)
{
    while (artifact && __atomic_sub_fetch(&artifact->holders, 1, __ATOMIC_ACQ_REL) == 0) {
        kcache_artifact *whole = artifact->whole;
        arena_release(&artifact->arena);
        free(artifact);
        artifact = whole;
    }
}

static bool artifact_select(const kcache_artifact *whole, const char *kernel,
                            kcache_artifact **selected, struct error *error)
{
    struct found_symbol found;
    *selected = NULL;
    if (!kernel_lookup(&whole->record, SYMBOL_KERNEL, kernel, &found, error))
        return false;
    if (!(*selected = memory_new(sizeof **selected)))
        return FAIL_MEMORY(error);
    **selected = (kcache_artifact){.record = whole->record,
                                   .key = whole->key,
                                   .outcome = whole->outcome,
                                   .log = whole->log,
                                   .holders = 1,
                                   .whole = artifact_retain(whole)};
    (*selected)->record.images = (struct images){&whole->record.images.items[found.image], 1, 0};
    return true;
}

kcache_status kcache_artifact_select(const kcache_artifact *artifact, const char *kernel,
                                     kcache_artifact **selected, kcache_error **error)
{
    struct error cause;
    bool found = artifact && kernel && selected
                     ? artifact_select(artifact, kernel, selected, &cause)
                     : FAIL_NULL(&cause);
    return status_report(found, &cause, error);
}

static const void *code_return(struct bytes code, size_t *size)
{
    if (size)
        *size = code.size;
    return code.size ? code.data : NULL;
}

const void *kcache_artifact_cubin(const kcache_artifact *artifact, size_t *size)
{
    return code_return(artifact_image(&artifact->record)->cubin, size);
}

const char *kcache_artifact_ptx(const kcache_artifact *artifact, size_t *size)
{
    return code_return(bytes_of_text(artifact_image(&artifact->record)->ptx), size);
}

const void *kcache_artifact_ltoir(const kcache_artifact *artifact, size_t *size)
{
    return code_return(artifact_image(&artifact->record)->ltoir, size);
}

const void *kcache_artifact_output(const kcache_artifact *artifact, const char *name, size_t *size)
{
    const struct tool_output *output = name ? artifact_output(&artifact->record, name) : NULL;
    if (size)
        *size = output ? output->content.size : 0;
    return output ? output->content.data : NULL;
}

const char *kcache_artifact_output_name(const kcache_artifact *artifact, size_t index)
{
    const struct tool_outputs *outputs = &artifact->record.outputs;
    return index < outputs->count ? outputs->items[index].name : NULL;
}

const char *kcache_artifact_log(const kcache_artifact *artifact)
{
    return artifact->log;
}

const char *kcache_artifact_key(const kcache_artifact *artifact)
{
    return artifact->key.text;
}

const char *kcache_artifact_arch(const kcache_artifact *artifact)
{
    return artifact->record.arch;
}

kcache_outcome kcache_artifact_outcome(const kcache_artifact *artifact)
{
    return artifact->outcome;
}

const char *kcache_artifact_lowered_name(const kcache_artifact *artifact, const char *name)
{
    const char *lowered = name ? lowered_name_lookup(&artifact->record, name) : NULL;
    if (lowered || !name)
        return lowered;
    struct found_symbol found;
    struct error error;
    if (kernel_lookup(&artifact->record, SYMBOL_KERNEL, name, &found, &error) ||
        (error.status == STATUS_NOT_FOUND &&
         kernel_lookup(&artifact->record, SYMBOL_VARIABLE, name, &found, &error)))
        return found.symbol->name;
    return NULL;
}

const char *kcache_artifact_kernel(const kcache_artifact *artifact, size_t index)
{
    LIST_EACH (image, &artifact->record.images) {
        if (index < image->kernels.count)
            return image->kernels.items[index].name;
        index -= image->kernels.count;
    }
    return NULL;
}

#define SAME_RESOURCE(name) ((int)KCACHE_RESOURCE_##name == (int)RESOURCE_##name)
_Static_assert(SAME_RESOURCE(REGISTERS) && SAME_RESOURCE(STACK_BYTES) && SAME_RESOURCE(SPILLS) &&
                   SAME_RESOURCE(SHARED_BYTES),
               "the entry's resources are the public ones");

kcache_status kcache_artifact_resource(const kcache_artifact *artifact, const char *kernel,
                                       kcache_resource resource, int64_t *amount,
                                       kcache_error **error)
{
    struct error cause;
    struct found_symbol found;
    bool known =
        ((artifact && kernel && amount) || FAIL_NULL(&cause)) &&
        ((resource >= KCACHE_RESOURCE_REGISTERS && resource <= KCACHE_RESOURCE_SHARED_BYTES) ||
         FAIL(&cause, STATUS_INVALID, "libkcache %s does not know the resource %d", KCACHE_RELEASE,
              (int)resource)) &&
        kernel_lookup(&artifact->record, SYMBOL_KERNEL, kernel, &found, &cause);
    if (known)
        *amount = symbol_resource(found.symbol, (enum resource)resource);
    return status_report(known, &cause, error);
}
