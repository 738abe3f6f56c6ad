#include "lib/cuda/tool_call.h"

#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/cuda/options_file.h"
#include "lib/cuda/tool_options.h"

#include <stdlib.h>

static const char *const tool_names[] = {[TOOL_NVCC] = "nvcc", [TOOL_PTXAS] = "ptxas"};

struct call_reader {
    struct arena *arena;
    struct tool_call call;
    const char *output_folder;
    const char *forwarded; /* The first option that only the host compiler would know. */
    struct texts virtual_archs;
    unsigned options_files;
    bool forwards, makes_depfile, names_target;
};

enum tool tool_of_path(const char *path)
{
    for (enum tool tool = TOOL_NVCC; tool < COUNT_OF(tool_names); tool++)
        if (text_equal(text_base_name(path), tool_names[tool]))
            return tool;
    /* Triton ships a second ptxas under this name. */
    return text_equal(text_base_name(path), "ptxas-blackwell") ? TOOL_PTXAS : TOOL_NONE;
}

const char *tool_name(enum tool tool)
{
    return tool_names[tool];
}

/* The first reason stands, except that another mode outranks every other reason. */
static void call_bypass(struct call_reader *reader, const char *kind, const char *format_text,
                        const char *word)
{
    struct pair *bypass = &reader->call.bypass;
    if (!bypass->name || (text_equal(kind, "mode") && !text_equal(bypass->name, "mode")))
        *bypass = (struct pair){kind, arena_format(reader->arena, "%s%.200s", format_text, word)};
}

static void mode_set(struct call_reader *reader, const char *name)
{
    if (reader->call.output_name && !text_equal(reader->call.output_name, name))
        call_bypass(reader, "option", "it asks for two kinds of output", "");
    reader->call.output_name = name;
}

/* From "sm_90", "sm_90,compute_90" or "arch=compute_90,code=[sm_90,compute_90]". */
static void archs_note(struct call_reader *reader, const char *value, struct texts *archs)
{
    const char *code = strstr(value, "code=");
    struct texts words =
        text_split(reader->arena, code ? code + strlen("code=") : value, ",[]\"\\ ");
    LIST_EACH (word, &words) {
        reader->call.native_gpu |= text_equal(*word, "native");
        reader->call.relocatable |= text_after(*word, "lto_") != NULL;
        if (!strchr(*word, '=') && !texts_contain(archs, *word))
            LIST_PUSH(reader->arena, archs, *word);
    }
}

static void words_read(struct call_reader *reader, const struct texts *words, unsigned depth);

static void options_files_read(struct call_reader *reader, const char *list, unsigned depth)
{
    struct texts paths = text_split(reader->arena, list, ",");
    LIST_EACH (path, &paths) {
        struct texts words;
        struct error ignored;
        if (depth == MAX_NESTED_OPTIONS_FILES || ++reader->options_files > MAX_OPTIONS_FILES ||
            !options_file_read(reader->arena, *path, &words, &ignored)) {
            call_bypass(reader, "option", "kcache cannot read the options file ", *path);
            return;
        }
        words_read(reader, &words, depth + 1);
    }
}

static void option_apply(struct call_reader *reader, const char *word, struct option_use use,
                         unsigned depth)
{
    static const char *const modes[] = {[ROLE_CUBIN] = "cubin",
                                        [ROLE_PTX] = "ptx",
                                        [ROLE_FATBIN] = "fatbin",
                                        [ROLE_OBJECT] = "object",
                                        [ROLE_RELOCATABLE_OBJECT] = "object"};
    struct tool_call *call = &reader->call;
    if (use.role < (int)COUNT_OF(modes) && modes[use.role])
        mode_set(reader, modes[use.role]);
    call->relocatable |=
        use.role == ROLE_RELOCATABLE_OBJECT ||
        (use.role == ROLE_RELOCATABLE && !(use.value && text_equal(use.value, "false")));
    call->debug |= use.role == ROLE_DEBUG;
    call->line_info |= use.role == ROLE_LINE_INFO;
    call->uses_output_name |= use.role == ROLE_USES_OUTPUT_NAME;
    reader->names_target |= use.role == ROLE_DEPFILE_TARGET;
    reader->makes_depfile |= use.role == ROLE_MAKE_DEPFILE;
    reader->forwards |= use.role == ROLE_FORWARD;

    if (use.role == ROLE_OUTPUT && !call->output)
        call->output = use.value;
    else if (use.role == ROLE_DEPFILE && !call->depfile)
        call->depfile = use.value;
    else if (use.role == ROLE_OUTPUT_FOLDER && !reader->output_folder)
        reader->output_folder = use.value;
    else if (use.role == ROLE_OUTPUT || use.role == ROLE_DEPFILE || use.role == ROLE_OUTPUT_FOLDER)
        call_bypass(reader, "option", "it repeats ", word);
    else if (use.role == ROLE_OPTIONS_FILE)
        options_files_read(reader, use.value, depth);
    else if (use.role == ROLE_ARCH || use.role == ROLE_CODE)
        archs_note(reader, use.value,
                   use.role == ROLE_ARCH ? &reader->virtual_archs : &call->archs);
    else if (use.role == ROLE_OTHER_MODE)
        call_bypass(reader, "mode", "it compiles no single source, because of ", word);
    else if (use.role == ROLE_UNCACHED)
        call_bypass(reader, "option", "a hit could not repeat what is done for ", word);
    else if (use.role == ROLE_UNKNOWN && !option_is_for_host_compiler(word))
        call_bypass(reader, "option", "kcache does not know the option ", word);
    else if (use.role == ROLE_UNKNOWN && !reader->forwarded)
        reader->forwarded = word;
}

/* At a depth of 0 the words are the command line's own. Words from elsewhere may not name the
 * source or an output, because those are replaced when the tool is run. */
static void words_read(struct call_reader *reader, const struct texts *words, unsigned depth)
{
    struct tool_call *call = &reader->call;
    const struct option_row *table =
        call->tool == TOOL_NVCC ? nvcc_option_table : ptxas_option_table;
    LIST_EACH (word, words) {
        /* nvcc hands its arguments to a shell. */
        if (call->tool == TOOL_NVCC && strpbrk(*word, "$`"))
            call_bypass(reader, "option", "a shell would expand ", *word);
        if (call->tool == TOOL_NVCC &&
            (**word == '@' || strstr(*word, ",@") || strstr(*word, "=@") || strstr(*word, " @")))
            call_bypass(reader, "option",
                        "kcache does not read the host compiler's options file in ", *word);
        /* With these options, the host compiler derives other names from the output's. */
        call->uses_output_name |=
            strstr(*word, "profile") || strstr(*word, "coverage") || strstr(*word, "split-dwarf");
        call->native_cpu |= strstr(*word, "-march=native") || strstr(*word, "-mtune=native") ||
                            strstr(*word, "-mcpu=native");
    }
    for (size_t i = 0; i < words->count;) {
        const char *word = words->items[i];
        bool is_option = word[0] == '-' && word[1];
        struct option_use use =
            is_option ? option_match(table, words, i) : (struct option_use){.count = 1};
        bool names_file = !is_option || use.role == ROLE_OUTPUT || use.role == ROLE_DEPFILE ||
                          use.role == ROLE_OUTPUT_FOLDER;
        i += use.count;
        if (use.row && use.row->value != VALUE_NONE && text_is_empty(use.value))
            call_bypass(reader, "option", "there is no value for ", word);
        else if (is_option)
            option_apply(reader, word, use, depth);
        else if (call->source)
            call_bypass(reader, "input", "it has a second input, ", word);
        else
            call->source = word;

        if (names_file && depth)
            call_bypass(reader, "option", "an options file or a variable holds ", word);
        else if (!names_file && !depth)
            option_copy(reader->arena, words, use, &call->options);
    }
}

static void variable_read(struct call_reader *reader, const char *name)
{
    const char *value = reader->call.tool == TOOL_NVCC ? secure_getenv(name) : NULL;
    struct texts words = option_words_split(reader->arena, value ? value : "", "\"");
    words_read(reader, &words, 1);
}

static const char *extension_replace(struct arena *arena, const char *path, const char *extension)
{
    const char *dot = strrchr(text_base_name(path), '.');
    return arena_format(arena, "%.*s.%s", (int)(dot ? (size_t)(dot - path) : strlen(path)), path,
                        extension);
}

static void outputs_name(struct call_reader *reader)
{
    struct tool_call *call = &reader->call;
    struct arena *arena = reader->arena;
    call->output_is_named = call->output;
    /* Two relocatable outputs of one source may meet in a link, where nvcc's process id keeps their
     * internal symbols apart. So they must not share an entry. */
    call->uses_output_name |= call->relocatable;
    if (reader->output_folder && (call->output || reader->makes_depfile))
        call_bypass(reader, "option", "it combines --output-directory with -o or a depfile", "");
    if (call->depfile && !reader->makes_depfile)
        call_bypass(reader, "option", "it names a depfile, but does not ask for one", "");

    if (reader->makes_depfile && !reader->names_target)
        call->default_target = call->output
                                   ? call->output
                                   : extension_replace(arena, text_base_name(call->source), "o");
    if (!call->output && call->tool == TOOL_PTXAS)
        call->output = "elf.o";
    else if (!call->output)
        call->output =
            extension_replace(arena, text_base_name(call->source),
                              text_equal(call->output_name, "object") ? "o" : call->output_name);
    if (reader->output_folder)
        call->output = arena_format(arena, "%s/%s", reader->output_folder, call->output);
    if (reader->makes_depfile && !call->depfile)
        call->depfile = extension_replace(arena, call->output, "d");
}

struct tool_call tool_call_read(struct arena *arena, enum tool tool, const struct texts *arguments)
{
    struct call_reader reader = {arena, {tool, .output_name = tool == TOOL_PTXAS ? "cubin" : NULL}};
    struct tool_call *call = &reader.call;
    variable_read(&reader, "NVCC_PREPEND_FLAGS");
    words_read(&reader, arguments, 0);
    variable_read(&reader, "NVCC_APPEND_FLAGS");
    if (!call->archs.count)
        call->archs = reader.virtual_archs;

    if (reader.forwarded && !reader.forwards)
        call_bypass(&reader, "option", "kcache does not know the option ", reader.forwarded);
    if (!call->output_name || !call->source)
        call_bypass(&reader, "mode", call->source ? "it links" : "it has no input", "");
    else
        outputs_name(&reader);
    return *call;
}
