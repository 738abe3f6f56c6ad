#include "lib/cuda/tool_call.h"

#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/size.h"
#include "lib/cuda/options_file.h"

#include <stdlib.h>

/* nvcc passes a whole command to its shell as one argument, which Linux limits to 128 KiB. */
#define MAX_INLINED_BYTES (64 * KIB)

struct call_reader {
    struct arena *arena;
    struct tool_call call;
    const char *output_folder;
    const char *forwarded; /* The first option that only the host compiler would know. */
    struct texts virtual_archs;
    unsigned options_files;
    bool forwards, makes_depfile, names_target, has_link_depfile, has_language;
};

bool path_is_link_input(const char *path)
{
    static const char *const patterns[] = {"*.o", "*.obj", "*.lo", "*.a", "*.so", "*.so.[0-9]*"};
    return text_matches_any(text_base_name(path), patterns, COUNT_OF(patterns));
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
    struct texts paths =
        text_split(reader->arena, list, tool_is_host_compiler(reader->call.tool) ? "" : ",");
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
                                        [ROLE_OBJECT] = OUTPUT_OBJECT,
                                        [ROLE_RELOCATABLE_OBJECT] = OUTPUT_OBJECT,
                                        [ROLE_OPTIX_IR] = "optixir"};
    struct tool_call *call = &reader->call;
    if (use.role < (int)COUNT_OF(modes) && modes[use.role])
        mode_set(reader, modes[use.role]);
    call->relocatable |=
        use.role == ROLE_RELOCATABLE_OBJECT ||
        (use.role == ROLE_RELOCATABLE && !(use.value && text_equal(use.value, "false")));
    call->links |= use.role == ROLE_LINKED_OBJECT;
    call->all_cuda |= use.role == ROLE_LANGUAGE && text_equal(use.value, "cu");
    reader->has_language |= use.role == ROLE_LANGUAGE && !text_equal(use.value, "none");
    reader->has_link_depfile |= use.role == ROLE_LINK_DEPFILE;
    use.role = use.role == ROLE_LINK_DEPFILE ? ROLE_DEPFILE : use.role;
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
        call_bypass(reader, "mode", "it makes no code, because of ", word);
    else if (use.role == ROLE_UNCACHED)
        call_bypass(reader, "option", "a hit could not repeat what is done for ", word);
    else if (use.role == ROLE_UNKNOWN && !reader->forwarded)
        reader->forwarded = word;
}

/* Notes what a word means wherever it stands, even inside the value of -Xcompiler. */
static void word_scan(struct call_reader *reader, const char *word)
{
    static const char *const debug[] = {"-g", "-g[1-3dg]*", "--debug"};
    /* With these options, the host compiler derives other names from the output's. */
    static const char *const naming[] = {"*-f*profile*", "*-coverage*", "*-gsplit-dwarf*",
                                         "*-fbranch-probabilities*"};
    static const char *const of_paths[] = {"*-f*list=*", "*-f*-prefix-map=*",
                                           "*-funique-internal-linkage-names*",
                                           "*-fdiagnostics-absolute-paths*"};
    struct tool_call *call = &reader->call;
    call->minds_paths |= *word == '-' && text_matches_any(word, of_paths, COUNT_OF(of_paths));
    if (call->tool == TOOL_CLANG && fnmatch("-[fg]record-*", word, 0) == 0)
        call_bypass(reader, "option", "clang records its whole command line for ", word);
    /* nvcc hands its arguments to a shell. */
    if (call->tool == TOOL_NVCC && strpbrk(word, "$`"))
        call_bypass(reader, "option", "a shell would expand ", word);
    if (call->tool == TOOL_NVCC &&
        (*word == '@' || strstr(word, ",@") || strstr(word, "=@") || strstr(word, " @")))
        call_bypass(reader, "option", "kcache does not read the host compiler's options file in ",
                    word);
    if (tool_is_host_compiler(call->tool) && text_ends_with(word, "-header"))
        call_bypass(reader, "option", "it makes a precompiled header, because of ", word);
    call->host_debug |= call->tool != TOOL_PTXAS && text_matches_any(word, debug, COUNT_OF(debug));
    call->uses_output_name |=
        *word == '-' && word[1] != 'I' && text_matches_any(word, naming, COUNT_OF(naming));
    call->native_cpu |= strstr(word, "-march=native") || strstr(word, "-mtune=native") ||
                        strstr(word, "-mcpu=native");
}

static struct option_use word_match(const struct call_reader *reader, const struct texts *words,
                                    size_t index)
{
    enum tool tool = reader->call.tool;
    const char *word = words->items[index];
    if (tool_is_host_compiler(tool) && word[0] == '@')
        return (struct option_use){NULL, ROLE_OPTIONS_FILE, word + 1, index, 1};
    if (word[0] != '-' || !word[1]) {
        bool is_source = reader->has_language || !path_is_link_input(word);
        return (struct option_use){NULL, is_source ? ROLE_SOURCE : ROLE_LINK_INPUT, word, index, 1};
    }
    if (tool_is_host_compiler(tool))
        return host_option_match(words, index);
    struct option_use use =
        option_match(tool == TOOL_NVCC ? nvcc_option_table : ptxas_option_table, words, index);
    if (!use.role && host_option_match(words, index).role != ROLE_PLAIN &&
        !host_option_match(words, index).row)
        use.role = ROLE_UNCACHED;
    /* CMake reads the host compiler's search path from what this prints. */
    if (use.row && text_equal(use.row->long_name, "compiler-options") && use.value &&
        text_equal(use.value, "-v"))
        use.role = ROLE_UNCACHED;
    return use;
}

static void words_keep(struct call_reader *reader, const struct texts *words, struct option_use use)
{
    bool is_input = use.role == ROLE_SOURCE || use.role == ROLE_LINK_INPUT;
    bool is_path = (use.role >= ROLE_SOURCE && use.role <= ROLE_HOST_COMPILER) ||
                   use.role == ROLE_DEPFILE_TARGET;
    /* nvcc takes a list of paths with commas between them, and its shell takes quotes away. */
    if (is_path && !is_input && (!use.value || strpbrk(use.value, ",\"'")))
        is_path = false;
    for (size_t i = 0; i < use.count; i++)
        LIST_PUSH(reader->arena, &reader->call.words,
                  {words->items[use.first + i], (enum tool_role)use.role,
                   is_path && i + 1 == use.count ? use.value : NULL});
}

/* At a depth of 0 the words are the command line's own. Words from elsewhere may not name a source
 * or an output, because those are replaced when the tool is run. */
static void words_read(struct call_reader *reader, const struct texts *words, unsigned depth)
{
    static const char *const headers[] = {"*.h", "*.hh", "*.hpp", "*.hxx"};
    struct tool_call *call = &reader->call;
    LIST_EACH (word, words) {
        word_scan(reader, *word);
        if (depth)
            LIST_PUSH(reader->arena, &call->other_words, *word);
    }
    for (size_t i = 0; i < words->count;) {
        const char *word = words->items[i];
        struct option_use use = word_match(reader, words, i);
        i += use.count;
        call->compiles |= use.role == ROLE_SOURCE;
        if (use.role == ROLE_SOURCE && !reader->has_language &&
            text_matches_any(word, headers, COUNT_OF(headers)))
            call_bypass(reader, "input", "it makes a precompiled header of ", word);
        if (use.row && use.row->value != VALUE_NONE && text_is_empty(use.value))
            call_bypass(reader, "option", "there is no value for ", word);
        else if (use.role == ROLE_SOURCE || use.role == ROLE_LINK_INPUT)
            LIST_PUSH(reader->arena, &call->inputs, word);
        else
            option_apply(reader, word, use, depth);

        if (!depth)
            words_keep(reader, words, use);
        else if (use.role == ROLE_SOURCE || role_names_output((enum tool_role)use.role))
            call_bypass(reader, "option", "an options file or a variable holds ", word);
    }
}

/* Returns the words of an options file that holds only include folders, or else no words. */
static struct texts include_folders_read(struct call_reader *reader, const char *path)
{
    struct stat status;
    struct loaded_file file;
    struct error ignored;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || strchr(path, ',') ||
        !file_load(reader->arena, path, MAX_INLINED_BYTES, NULL, &file, &ignored))
        return (struct texts){0};
    const char *text = (const char *)file.content.data;
    struct texts words = option_words_split(reader->arena, text, "\"");
    bool is_plain = strspn(text, WORD_CHARACTERS "-+=./\" \n") == file.content.size;
    for (size_t i = 0; is_plain && i < words.count;) {
        struct option_use use = word_match(reader, &words, i);
        is_plain =
            use.role == ROLE_INCLUDE_FOLDER && !text_is_empty(use.value) && !strchr(use.value, ' ');
        i += use.count;
    }
    return is_plain ? words : (struct texts){0};
}

/* CMake's makefiles give nvcc its include folders in an options file. Those folders must be on the
 * command line to get their roots, so that another checkout hits. */
static struct texts include_folders_inline(struct call_reader *reader, const struct texts *words)
{
    struct texts all = {0};
    for (size_t i = 0, files = 0; i < words->count;) {
        struct option_use use = word_match(reader, words, i);
        struct texts folders = {0};
        if (use.role == ROLE_OPTIONS_FILE && !text_is_empty(use.value) && !files++)
            folders = include_folders_read(reader, use.value);
        struct texts kept =
            folders.count ? folders : (struct texts){words->items + i, use.count, 0};
        LIST_EACH (word, &kept)
            LIST_PUSH(reader->arena, &all, *word);
        i += use.count;
    }
    return all;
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

static void link_outputs_name(struct call_reader *reader)
{
    struct tool_call *call = &reader->call;
    if (call->output_name)
        call_bypass(reader, "option", "it asks for two kinds of output", "");
    if (reader->output_folder || reader->makes_depfile ||
        (call->depfile && !reader->has_link_depfile))
        call_bypass(reader, "option", "it links, with --output-directory or a compile's depfile",
                    "");
    call->output_name = call->links ? OUTPUT_OBJECT : OUTPUT_EXECUTABLE;
    if (!call->output)
        call->output = call->links && call->tool == TOOL_NVCC ? "a_dlink.o" : "a.out";
    call->links = true;
    call->title = call->output;
    call->default_target = call->depfile ? call->output : NULL;
}

static void compile_outputs_name(struct call_reader *reader)
{
    struct tool_call *call = &reader->call;
    struct arena *arena = reader->arena;
    call->title = call->source = call->inputs.items[0];
    if (call->inputs.count > 1)
        call_bypass(reader, "input", "it has a second input, ", call->inputs.items[1]);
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
        call->output = extension_replace(
            arena, text_base_name(call->source),
            text_equal(call->output_name, OUTPUT_OBJECT) ? "o" : call->output_name);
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
    struct texts words = include_folders_inline(&reader, arguments);
    words_read(&reader, &words, 0);
    variable_read(&reader, "NVCC_APPEND_FLAGS");
    if (!call->archs.count)
        call->archs = reader.virtual_archs;

    if (reader.forwarded && !reader.forwards)
        call_bypass(&reader, "option", "kcache does not know the option ", reader.forwarded);
    call->output_is_named = call->output;
    if (!call->inputs.count)
        call_bypass(&reader, "mode", "it has no input", "");
    else if (call->links || !call->output_name)
        link_outputs_name(&reader);
    else
        compile_outputs_name(&reader);
    if (call->bypass.name && call->inputs.count)
        call->title = call->inputs.items[0];
    return *call;
}
