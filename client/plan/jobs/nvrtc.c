/* Plans a compile of CUDA C++ by NVRTC. */
#include "client/plan/plan.h"
#include "client/plan/rewrite.h"
#include "lib/base/file.h"
#include "lib/cuda/nvcc_options.h"
#include "lib/cuda/nvrtc_options.h"
#include "lib/cuda/source_text.h"
#include "proto/limits.h"

#include <stdlib.h>

static bool headers_borrow(struct plan *plan, const kcache_request *given, struct error *error)
{
    if (given->header_count > LIMIT_HEADERS)
        return FAIL(error, STATUS_LIMIT, "%zu headers are past the limit of %zu",
                    given->header_count, LIMIT_HEADERS);
    size_t total = 0;
    for (size_t i = 0; i < given->header_count; i++) {
        const kcache_header *header = given->headers ? &given->headers[i] : NULL;
        if (!header || text_is_empty(header->name) || !header->text)
            return FAIL(error, STATUS_INVALID, "header number %zu has no name or no text", i + 1);
        size_t size = strnlen(header->text, LIMIT_FILE_BYTES + 1);
        total += size;
        if (size > LIMIT_FILE_BYTES || total > LIMIT_HEADERS_BYTES)
            return FAIL(error, STATUS_LIMIT,
                        "the header %s is past the limit of %zu MiB, or of %zu MiB for them all",
                        header->name, LIMIT_FILE_BYTES / MIB, LIMIT_HEADERS_BYTES / MIB);
        LIST_PUSH(&plan->arena, &plan->request.headers, {header->name, header->text});
    }
    return true;
}

static bool source_read(struct plan *plan, const struct job_spec *spec, struct error *error)
{
    struct bytes content;
    if (!plan_content_read(plan, spec, true, &content, error))
        return false;
    /* NVRTC and nvcc end their PTX with a NUL, and people save it that way. */
    if (content.size && !content.data[content.size - 1] &&
        text_is_ptx(text_skip_bom((const char *)content.data)))
        content.size = strlen((const char *)content.data);
    if (!text_encoding_check(content, plan->title, error))
        return false;
    if (memchr(content.data, '\0', content.size))
        return FAIL(error, STATUS_INVALID,
                    "%s holds a NUL byte, so it is not source text; for compiled code, use "
                    "`kcache add`",
                    plan->title);
    const char *text = (const char *)bytes_skip_bom(content).data;
    if (!text[strspn(text, " \t\r\n")] &&
        !spec->intercepted) /* CuPy compiles an empty source on purpose. */
        return FAIL(error, STATUS_INVALID, "%s is empty: put a __global__ function in it",
                    plan->title);
    plan->request.source = (const char *)content.data;
    if (!spec->intercepted && (text_is_ptx(text) || text_ends_with(plan->title, ".ptx")))
        plan->request.kind = JOB_ASSEMBLE;
    return true;
}

/* Adds the environment variables, and if need be the working folder, that affect the compiler's
 * output. */
static bool environment_add(struct plan *plan, bool folder_matters, struct error *error)
{
    struct request *request = &plan->request;
    for (size_t i = 0; i < COUNT_OF(compiler_variables); i++) {
        const char *value = secure_getenv(compiler_variables[i]);
        if (value)
            LIST_PUSH(&plan->arena, &request->environment, {compiler_variables[i], value});
    }
    const char *zone = secure_getenv(TIME_ZONE_VARIABLE);
    if (plan->uncacheable && zone)
        LIST_PUSH(&plan->arena, &request->environment, {TIME_ZONE_VARIABLE, zone});
    return !folder_matters || plan_folder_add(plan, error);
}

static bool source_prepare(struct plan *plan, const struct toolchain *toolchain,
                           const struct job_spec *spec, struct error *error)
{
    bool raw = spec->request.flags & KCACHE_RAW;
    const struct texts *options = &plan->request.options;
    const char *unknown = options_find(options, OPTION_UNKNOWN);
    if (unknown && !plan->uncacheable)
        plan->uncacheable = arena_format(
            &plan->arena, "the option '%s' may touch files that kcache cannot track", unknown);

    bool real_paths = plan->uncacheable || options_find(options, OPTION_DEBUG);
    if (!raw)
        rewrite_apply(plan, toolchain, real_paths);
    else if (spec->intercepted && !real_paths)
        rewrite_intercepted(plan, spec->relocatable);
    return environment_add(plan, real_paths || (raw && options_find(options, OPTION_LTO)), error);
}

/* Splits the architecture from the other options. It is sent separately, even in a raw request. */
static struct translation raw_split(struct arena *arena, const struct texts *arguments)
{
    struct translation result = {0};
    for (size_t i = 0; i < arguments->count;) {
        struct option_use use = option_read(arguments, i);
        if (use.role == OPTION_ARCH)
            LIST_PUSH(arena, &result.archs.first, use.value);
        else
            option_copy(arena, arguments, use, &result.options);
        i += use.count;
    }
    return result;
}

bool compile_plan(struct plan *plan, struct plan_context *planning, const struct job_spec *spec,
                  struct error *error)
{
    const kcache_request *given = &spec->request;
    struct request *request = &plan->request;
    if (!plan_texts_borrow(&request->expressions, given->names, given->name_count,
                           LIMIT_EXPRESSIONS, "name expressions", error) ||
        !headers_borrow(plan, given, error) || !source_read(plan, spec, error))
        return false;
    if (request->kind == JOB_ASSEMBLE)
        return assemble_plan(plan, planning, spec, error);
    if (given->flags & KCACHE_USE_NVCC)
        return nvcc_plan(plan, planning, spec, error);

    struct translation translation;
    if (given->flags & KCACHE_RAW)
        translation = raw_split(&plan->arena, &request->options);
    else if (!nvcc_translate(&plan->arena, &request->options, &translation, error))
        return false;
    plan->options_files = translation.files;
    if (spec->is_link_input)
        translation.harmless = translation.harmless_to_link;
    plan->notes = translation_notes(&plan->arena, &translation);
    request->options = translation.options;
    request->default_arch = spec->intercepted && !translation.archs.first.count;
    return plan_arch_choose(plan, planning->client, given->arch, &translation.archs, error) &&
           translation_check(&plan->arena, &translation, plan->submission.query.arch, error) &&
           plan_toolchain_choose(plan, planning, error) &&
           source_prepare(plan, planning->toolchain, spec, error) &&
           (!spec->intercepted || !plan->no_toolchain ||
            FAIL(error, STATUS_TOOLCHAIN, "%s", plan->no_toolchain));
}
