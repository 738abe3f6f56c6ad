#include "proto/entry.h"

#include "lib/base/path.h"
#include "lib/cuda/arch.h"
#include "lib/cuda/source_text.h"
#include "proto/limits.h"

#include <limits.h>

#define MAX_SYMBOLS ((size_t)1000000)
#define MAX_PARAMETERS ((size_t)32768)
#define MAX_IMAGES ((size_t)65536)
#define MAX_VARIABLES ((size_t)16)
/* The rewrite may turn each option into two, and adds a few options of its own. */
#define MAX_OPTIONS (2 * LIMIT_OPTIONS + 16)

const char *compiler_variables[] = {"LLVM_OVERRIDE_PRODUCER", "NV_NVVM_VERSION"};

/* clang-format off */
SCHEMA(pair,
    ONE(pair, 1, TEXT, name),
    ONE(pair, 2, TEXT, value));

SCHEMA(request,
    ONE(request, 128, TEXT, name),
    ONE(request, 129, TEXT, source),
    MANY_RECORDS(request, 130, pair, headers, LIMIT_HEADERS),
    MANY(request, 131, TEXT, options, MAX_OPTIONS),
    MANY(request, 132, TEXT, expressions, LIMIT_EXPRESSIONS),
    ONE(request, 133, TEXT, folder),
    MANY_RECORDS(request, 134, pair, environment, MAX_VARIABLES),
    ONE(request, 135, NUMBER, rewrite),
    ONE(request, 136, NUMBER, kind),
    MANY(request, 137, HASH, inputs, LIMIT_INPUTS),
    MANY_RECORDS(request, 138, pair, lowered, LIMIT_EXPRESSIONS),
    ONE(request, 139, FLAG, default_arch));

SCHEMA(dependency,
    ONE(dependency, 1, TEXT, path),
    ONE(dependency, 2, NUMBER, kind),
    ONE(dependency, 3, HASH, content),
    ONE(dependency, 4, NUMBER, same_as));

SCHEMA(manifest,
    MANY_RECORDS(manifest, 1, dependency, dependencies, LIMIT_PATHS));

SCHEMA(symbol,
    ONE(symbol, 1, TEXT, name),
    ONE(symbol, 2, TEXT, demangled),
    ONE(symbol, 3, FLAG, has_parameters),
    MANY(symbol, 4, NUMBER, parameters, MAX_PARAMETERS),
    ONE(symbol, 5, FLAG, has_resources),
    ONE(symbol, 6, NUMBER, registers),
    ONE(symbol, 7, NUMBER, stack_bytes),
    ONE(symbol, 8, NUMBER, shared_bytes),
    ONE(symbol, 9, TEXT, types),
    ONE(symbol, 10, FLAG, has_spills),
    ONE(symbol, 11, NUMBER, spills));

SCHEMA(image,
    ONE(image, 1, BYTES, cubin),
    ONE(image, 2, TEXT, ptx),
    ONE(image, 3, BYTES, ltoir),
    MANY_RECORDS(image, 4, symbol, kernels, MAX_SYMBOLS),
    MANY_RECORDS(image, 5, symbol, variables, MAX_SYMBOLS),
    ONE(image, 6, TEXT, cubin_arch),
    ONE(image, 7, TEXT, ptx_arch));

SCHEMA(tool_output,
    ONE(tool_output, 1, TEXT, name),
    ONE(tool_output, 2, BYTES, content));

SCHEMA(artifact,
    ONE(artifact, 1, HASH, digest),
    ONE(artifact, 2, TEXT, name),
    ONE(artifact, 3, TEXT, arch),
    ONE(artifact, 4, TEXT, build),
    ONE(artifact, 5, TEXT, toolchain),
    ONE(artifact, 6, NUMBER, next_arch),
    ONE(artifact, 7, NUMBER, compile_microseconds),
    ONE(artifact, 8, TEXT, log),
    MANY_RECORDS(artifact, 9, pair, lowered, LIMIT_EXPRESSIONS),
    MANY_RECORDS(artifact, 10, image, images, MAX_IMAGES),
    ONE(artifact, 11, NUMBER, log_padding),
    ONE(artifact, 12, NUMBER, revision),
    MANY_RECORDS(artifact, 13, tool_output, outputs, LIMIT_OUTPUTS),
    ONE(artifact, 14, NUMBER, finished));
/* clang-format on */

struct hash entry_key(const struct artifact *artifact, struct hash manifest)
{
    const struct hash parts[] = {
        artifact->digest,
        hash_of(bytes_of_text(artifact->arch)),
        hash_of(bytes_of_text(artifact->build)),
        manifest,
    };
    return hash_of(bytes_of(parts, sizeof parts));
}

bool dependency_is_link(struct arena *arena, const struct manifest *manifest,
                        const struct dependency *dependency)
{
    const struct dependencies *all = &manifest->dependencies;
    return dependency->same_as && dependency->same_as <= all->count &&
           !text_equal(path_normalize(arena, dependency->path),
                       path_normalize(arena, all->items[dependency->same_as - 1].path));
}

bool manifest_has_stand_in(const struct manifest *manifest)
{
    LIST_EACH (dependency, &manifest->dependencies)
        if (dependency->kind == PATH_FILE && text_after(dependency->path, ROOT_STANDARD) &&
            !text_equal(dependency->path, PREDEFINED_PATH))
            return true;
    return false;
}

const char *request_mentions(const struct request *request, const char *const *words)
{
    const char *found = source_mentions(bytes_of_text(request->source), words);
    LIST_EACH (header, &request->headers)
        found = found ? found : source_mentions(bytes_of_text(header->value), words);
    LIST_EACH (option, &request->options)
        found = found ? found : source_mentions(bytes_of_text(*option), words);
    LIST_EACH (expression, &request->expressions)
        found = found ? found : source_mentions(bytes_of_text(*expression), words);
    return found;
}

static bool is_regular_file(const struct dependency *dependency)
{
    return dependency->kind == PATH_FILE ||
           (dependency->kind >= PATH_SYSTEM_FILE && dependency->kind <= PATH_PRESENT);
}

bool dependencies_conflict(const struct dependency *a, const struct dependency *b)
{
    return !dependency_agrees(a, b) &&
           (a->kind == b->kind || !is_regular_file(a) || !is_regular_file(b));
}

const struct tool_output *artifact_output(const struct artifact *artifact, const char *name)
{
    LIST_EACH (output, &artifact->outputs)
        if (text_equal(output->name, name))
            return output;
    return NULL;
}

static unsigned code_rank(const char *arch, bool is_cubin, unsigned gpu)
{
    struct arch code;
    struct error ignored;
    if (!arch_parse(arch, &code, &ignored))
        return 0;
    code.ptx_only = !is_cubin;
    return arch_rank(code, gpu);
}

unsigned image_rank(const struct artifact *artifact, const struct image *image, bool of_cubin,
                    unsigned gpu)
{
    bool has_code = of_cubin ? image->cubin.size : !text_is_empty(image->ptx);
    return has_code ? code_rank(image_arch(artifact, image, of_cubin), of_cubin, gpu) : 0;
}

unsigned artifact_rank(const struct artifact *artifact, unsigned gpu)
{
    unsigned worst = UINT_MAX;
    bool any_runs = false;
    LIST_EACH (image, &artifact->images) {
        unsigned rank = image_rank(artifact, image, true, gpu);
        if (!rank)
            rank = image_rank(artifact, image, false, gpu);
        /* LTO IR can be linked for any GPU that could run PTX of the same architecture. */
        if (!rank && image->ltoir.size)
            rank = code_rank(artifact->arch, false, gpu);
        any_runs |= rank > 0;
        worst = rank < worst ? rank : worst;
    }
    return !any_runs ? 0 : worst ? worst : 1;
}

bool label_check(const char *label, struct error *error)
{
    return (strnlen(label, LIMIT_LABEL_BYTES + 1) <= LIMIT_LABEL_BYTES && *label != '@') ||
           FAIL(error, STATUS_INVALID, "a label has at most %zu bytes, and is given without its @",
                LIMIT_LABEL_BYTES);
}

struct texts ptx_modules_split(struct arena *arena, const char *ptx)
{
    struct texts modules = {0};
    for (const char *end; (end = strstr(ptx, PTX_MODULE_SEPARATOR));
         ptx = end + strlen(PTX_MODULE_SEPARATOR))
        LIST_PUSH(arena, &modules,
                  (const char *)arena_copy(arena, bytes_of(ptx, (size_t)(end - ptx))).data);
    LIST_PUSH(arena, &modules, arena_text(arena, ptx));
    return modules;
}

bool symbol_is_in_library(const struct symbol *variable)
{
    static const char *const namespaces[] = {"cuda::", "thrust::", "cub::", "cute::", "cutlass::"};
    const char *name = symbol_display_name(variable);
    if (text_after(name, "_INTERNAL_") && strstr(name, "::"))
        name = strstr(name, "::") + strlen("::"); /* The namespace of static variables. */
    for (size_t i = 0; i < COUNT_OF(namespaces); i++)
        if (text_after(name, namespaces[i]))
            return true;
    return false;
}

int64_t symbol_resource(const struct symbol *kernel, enum resource resource)
{
    /* Spills go to the stack, so a kernel with no stack has none. */
    if (!kernel->has_resources ||
        (resource == RESOURCE_SPILLS && !kernel->has_spills && kernel->stack_bytes))
        return -1;
    return (int64_t)(resource == RESOURCE_REGISTERS     ? kernel->registers
                     : resource == RESOURCE_STACK_BYTES ? kernel->stack_bytes
                     : resource == RESOURCE_SPILLS      ? kernel->spills
                                                        : kernel->shared_bytes);
}

size_t artifact_main_offset(struct arena *arena, struct bytes encoded)
{
    struct artifact artifact;
    struct error ignored;
    if (!record_decode(arena, &artifact_schema, encoded, &artifact, &ignored))
        return 0;
    struct bytes part = artifact_image(&artifact)->cubin;
    LIST_EACH (output, &artifact.outputs)
        part = output->content.size > part.size ? output->content : part;
    return part.size ? (size_t)(part.data - encoded.data) : 0;
}
