#include "daemon/worker/jobs/nvcc_differences.h"

#include "lib/base/path.h"

#include <ctype.h>

static bool is_word_part(uint8_t c)
{
    return isalnum(c) || c == '_';
}

/* Matches the start of a word, so that "int_fast16" does not match within "my_int_fast16". */
static bool text_mentions(struct bytes text, const char *word)
{
    const uint8_t *end = text.data + text.size;
    for (const uint8_t *found = text.data;
         text.size && (found = memmem(found, (size_t)(end - found), word, strlen(word))); found++)
        if (found == text.data || !is_word_part(found[-1]))
            return true;
    return false;
}

/* With debug information the toolkit's headers have their real paths, which the options name. */
static bool is_system_header(const struct job *job, const char *path)
{
    LIST_EACH (option, &job->request.options) {
        const char *folder = text_after(*option, "-Xcudafe=--sys_include=");
        if (folder && text_after(path, folder))
            return true;
    }
    return text_after(path, ROOT_STANDARD);
}

static struct contents users_texts_find(struct job *job, struct bytes *predefined)
{
    struct contents texts = {0};
    LIST_PUSH(&job->arena, &texts, bytes_of_text(job->request.source));
    LIST_EACH (header, &job->request.headers)
        LIST_PUSH(&job->arena, &texts, bytes_of_text(header->value));
    size_t index = 0;
    LIST_EACH (dependency, &job->vfs.manifest.dependencies) {
        if (dependency->kind != PATH_FILE || index == job->vfs.inputs.count)
            continue;
        struct bytes text = job->vfs.inputs.items[index++];
        if (text_equal(dependency->path, PREDEFINED_PATH))
            *predefined = text;
        if (!is_system_header(job, dependency->path))
            LIST_PUSH(&job->arena, &texts, text);
    }
    return texts;
}

static const char *mention_find(const struct contents *texts, const struct texts *words)
{
    LIST_EACH (word, words)
        LIST_EACH (text, texts)
            if (text_mentions(*text, *word))
                return *word;
    return NULL;
}

static bool toolkit_lacks_header(const char *log)
{
    return text_after(log, ROOT_TOOLKIT) && strstr(log, "cannot open source file");
}

bool predefined_macros_may_be_at_fault(struct job *job)
{
    struct arena *arena = &job->arena;
    struct bytes predefined = {0};
    struct contents texts = users_texts_find(job, &predefined);
    struct texts words = text_split(arena, (const char *)arena_copy(arena, predefined).data, " \n");
    struct texts macros = {0};
    for (size_t i = 1; i < words.count; i++)
        if (text_equal(words.items[i - 1], "#define"))
            LIST_PUSH(arena, &macros, words.items[i]);
    return macros.count &&
           (mention_find(&texts, &macros) || toolkit_lacks_header(job->artifact.log));
}

static void warning_add(struct job *job, const char *subject, const char *difference)
{
    job->artifact.log =
        arena_format(&job->arena, "%swarning: %s %s; --compiler nvcc avoids this difference\n",
                     job->artifact.log, subject, difference);
}

/* A variable or a struct parameter may hold a tuple, although no symbol's name says so. */
static void layouts_warn(struct job *job, const struct contents *texts)
{
    static const char *types[] = {"tuple<", "variant<"};
    const struct image *image = job->artifact.images.items;
    bool hides_types = false;
    LIST_EACH (variable, &image->variables)
        hides_types |= !symbol_is_in_library(variable);
    LIST_EACH (kernel, &image->kernels) {
        hides_types |= strchr(kernel->types, TYPE_UNKNOWN) != NULL;
        if (strstr(kernel->demangled, "::tuple<") || strstr(kernel->demangled, "::variant<")) {
            warning_add(job, kernel->demangled,
                        "takes libcu++'s tuple or variant, whose layout is not the host's");
            return;
        }
    }
    if (hides_types && mention_find(texts, &(struct texts){types, COUNT_OF(types), 0}) &&
        !texts_contain(&job->request.options, "--disable-warnings"))
        warning_add(job, "libcu++'s tuple and variant",
                    "do not have the host's layout, so do not share one with host code");
}

void differences_warn(struct job *job, const struct retry_fixes *fixes)
{
    static const char *narrower[] = {"int_fast16_t",   "uint_fast16_t",  "int_fast32_t",
                                     "uint_fast32_t",  "INT_FAST16_MAX", "UINT_FAST16_MAX",
                                     "INT_FAST32_MAX", "UINT_FAST32_MAX"};
    if (job->request.rewrite < REWRITE_OF_SOURCE)
        return;
    struct contents texts = users_texts_find(job, &(struct bytes){0});
    const char *name = mention_find(&texts, &(struct texts){narrower, COUNT_OF(narrower), 0});
    if (name && !texts_contain(&job->request.options, "--disable-warnings"))
        warning_add(job, name, "has as many bits as its name says, but 64 under nvcc");
    if (fixes->without_macros)
        warning_add(job, "nvcc's predefined macros, such as __linux__,",
                    "were left out, because the source does not compile with them");
    if (fixes->libcudacxx)
        layouts_warn(job, &texts);
}
