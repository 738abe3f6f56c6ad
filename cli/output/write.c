#include "cli/output/write.h"

#include "cli/bundle.h"
#include "cli/output/print.h"
#include "lib/base/file.h"

#include <errno.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct {
    const char *name, *extension, *advice;
} parts[] = {
    [PART_CUBIN] = {"cubin", "cubin",
                    "use --emit ptx, or compile for the GPU's own sm_ architecture, without -dlto"},
    [PART_PTX] = {"ptx", "ptx", "compile from source, without -dlto"},
    [PART_LTOIR] = {"ltoir", "ltoir", "compile with -dlto"},
    [PART_FATBIN] = {"fatbin", "fatbin", NULL},
    [PART_SASS] = {"sass", "sass", NULL},
    [PART_SOURCE] = {"source", "cu", NULL},
    [PART_LOG] = {"log", "log", NULL},
};

int part_choose(const struct command *command, enum part last, enum part *part)
{
    const char *kind = flag_value(&command->arguments, FLAG_EMIT);
    const char *output = flag_value(&command->arguments, FLAG_OUTPUT);
    const char *dot = output ? strrchr(output, '.') : NULL;
    for (*part = PART_CUBIN; *part <= last && *part < COUNT_OF(parts); (*part)++)
        if (kind ? strcasecmp(kind, parts[*part].name) == 0
                 : dot && strcasecmp(dot + 1, parts[*part].extension) == 0)
            return EXIT_OK;
    *part = kind ? PART_OUTPUT : PART_ANY_CODE;
    return !kind || last == PART_OUTPUT
               ? EXIT_OK
               : output_usage(command, "--emit takes cubin, ptx, ltoir or fatbin, not '%s'", kind);
}

void output_name_warn(const struct command *command)
{
    const char *output = flag_value(&command->arguments, FLAG_OUTPUT);
    if (output && text_ends_with(output, ".o") && !flag_is_set(&command->arguments, FLAG_EMIT))
        output_warning(
            "%s gets bare device code, not an object to link: name the kind with --emit, "
            "or use `kcache nvcc -c`",
            output);
}

static const struct tool_output *output_find(const struct artifact *artifact, const char *name)
{
    LIST_EACH (output, &artifact->outputs)
        if (strcasecmp(output->name, name) == 0)
            return output;
    return NULL;
}

const struct tool_output *output_choose(const struct command *command,
                                        const struct artifact *artifact)
{
    const char *kind = flag_value(&command->arguments, FLAG_EMIT);
    const char *path = flag_value(&command->arguments, FLAG_OUTPUT);
    const char *dot = path ? strrchr(path, '.') : NULL;
    return kind || dot ? output_find(artifact, kind ? kind : dot + 1) : NULL;
}

/* A tool's code is its cubin, or else its first output other than a depfile. */
static bool output_code(const struct artifact *artifact, enum part part, struct bytes *code,
                        struct error *error)
{
    const struct tool_output *output =
        part == PART_OUTPUT
            ? NULL
            : output_find(artifact, parts[part == PART_ANY_CODE ? PART_CUBIN : part].name);
    LIST_EACH (other, &artifact->outputs)
        if (!output && part == PART_ANY_CODE && !text_equal(other->name, "depfile"))
            output = other;
    if (output)
        *code = output->content;
    return output || FAIL(error, STATUS_NOT_FOUND,
                          "the entry for %s has no such output: `kcache show` lists what it has",
                          artifact->name);
}

bool part_code(const struct artifact *artifact, const struct image *image, enum part part,
               struct bytes *code, struct error *error)
{
    if (artifact->outputs.count || part == PART_OUTPUT)
        return output_code(artifact, part, code, error);
    const struct bytes codes[] = {image->cubin, bytes_of_text(image->ptx), image->ltoir};
    if (part == PART_ANY_CODE)
        part = codes[PART_CUBIN].size ? PART_CUBIN : codes[PART_PTX].size ? PART_PTX : PART_LTOIR;
    *code = codes[part];
    return code->size || FAIL(error, STATUS_NOT_FOUND, "the entry for %s (%s) has no %s: %s",
                              artifact->name, artifact->arch, parts[part].name, parts[part].advice);
}

/* Replaces slashes and a leading dot. A label may come from someone else's bundle, and must not
 * make the path lead out of the output folder. */
static void label_append(struct buffer *path, const char *label)
{
    for (const char *letter = label; *letter; letter++)
        buffer_append(path, *letter == '/' || (*letter == '.' && letter == label) ? "_" : letter,
                      1);
}

const char *output_path_expand(struct command *command, const char *name, const char *arch,
                               const char *label)
{
    const char *pattern = flag_value(&command->arguments, FLAG_OUTPUT);
    name = text_base_name(name);
    const char *dot = strrchr(name, '.');
    struct buffer path = {0};
    for (pattern = pattern ? pattern : "-"; *pattern;) {
        const char *rest;
        if ((rest = text_after(pattern, "{name}")))
            buffer_append(&path, name, dot && dot > name ? (size_t)(dot - name) : strlen(name));
        else if ((rest = text_after(pattern, "{arch}")))
            buffer_append_text(&path, arch);
        else if (label && (rest = text_after(pattern, "{label}")))
            label_append(&path, label);
        else
            buffer_append(&path, pattern, 1);
        pattern = rest ? rest : pattern + 1;
    }
    return buffer_finish_text(&path, &command->arena);
}

static bool stream_write_and_close(FILE *stream, struct bytes content)
{
    if (!stream)
        return false;
    bool written = fwrite(content.data, 1, content.size, stream) == content.size;
    return fclose(stream) == 0 && written;
}

bool output_write(struct command *command, const char *path, struct bytes content,
                  struct error *error)
{
    struct arena *arena = &command->arena;
    if (text_equal(path, "-")) {
        if (isatty(STDOUT_FILENO) && memchr(content.data, '\0', content.size))
            return FAIL(error, STATUS_INVALID,
                        "that is binary, and stdout is a terminal: use -o, or --emit ptx");
        if (isatty(STDOUT_FILENO))
            content = bytes_of_text(
                printable_lines(arena, (const char *)arena_copy(arena, content).data));
        /* main checks stdout for errors before exit. */
        fwrite(content.data, 1, content.size, stdout);
        return true;
    }

    if (file_is_bundle(path))
        return FAIL(error, STATUS_INVALID,
                    "%s is a bundle, and would be lost: remove it, or name another file", path);
    /* A device, a pipe or a link is written in place, because a rename would replace it with a
     * file. */
    struct stat status;
    bool special = lstat(path, &status) == 0 && !S_ISREG(status.st_mode);
    return (special ? stream_write_and_close(fopen(path, "we"), content)
                    : file_replace(path, content, 0)) ||
           FAIL(error, STATUS_IO, "cannot write %s: %s", path, error_describe(errno));
}
