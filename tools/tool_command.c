#include "tools/tool_command.h"

#include "client/exec.h"
#include "lib/base/capture.h"
#include "lib/base/file.h"
#include "lib/base/size.h"
#include "lib/base/wrappers.h"
#include "proto/limits.h"
#include "tools/trace/trace_log.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#define MAX_FACT_BYTES (16 * MIB)

static const char *text_load(struct arena *arena, const char *path)
{
    struct loaded_file file;
    struct error ignored;
    return file_load(arena, path, MAX_FACT_BYTES, NULL, &file, &ignored)
               ? (const char *)file.content.data
               : NULL;
}

/* Asks the program that nvcc itself asks. Returns NULL if that fails. */
static const char *gpus_describe(struct arena *arena, const char *nvcc)
{
    const char *const words[] = {arena_format(arena, "%s/" DEVICE_QUERY_PROGRAM,
                                              path_folder(arena, path_resolve(arena, nvcc))),
                                 NULL};
    struct bytes answer;
    struct error ignored;
    return program_capture(arena, words, MAX_FACT_BYTES, &answer, &ignored) && answer.size
               ? (const char *)answer.data
               : NULL;
}

/* Returns a hash of the first processor's model and features, or NULL. */
static const char *processor_describe(struct arena *arena)
{
    static const char *const keys[] = {"vendor_id", "cpu family", "model", "cache size",
                                       "flags",     "Features",   "CPU "};
    const char *text = text_load(arena, "/proc/cpuinfo");
    const char *facts = "";
    for (const char *line = text; line && *line && *line != '\n';) {
        size_t length = strcspn(line, "\n");
        for (size_t i = 0; i < COUNT_OF(keys); i++)
            if (text_after(line, keys[i]))
                facts = arena_format(arena, "%s%.*s", facts, (int)length, line);
        line += length + (line[length] == '\n');
    }
    return *facts ? arena_text(arena, hash_format(hash_of(bytes_of_text(facts))).text) : NULL;
}

static void machine_fact_add(struct arena *arena, struct tool_command *command, const char *name,
                             const char *value)
{
    if (value)
        LIST_PUSH(arena, &command->machine, {name, value});
    else
        command->call.bypass =
            (struct pair){"option", arena_format(arena, "kcache cannot tell what the %s is", name)};
}

/* A hit replaces a file by renaming. That would not write to a device, a pipe or the file behind a
 * link, and it would overwrite a read-only file. */
static bool is_plain_output(const char *path)
{
    struct stat status;
    return !path ||
           (!text_equal(path, "-") &&
            (lstat(path, &status) != 0 ||
             (S_ISREG(status.st_mode) && status.st_nlink == 1 && access(path, W_OK) == 0)));
}

static bool folder_is_writable(struct arena *arena, const char *path)
{
    return !path || access(path_folder(arena, path), W_OK) == 0;
}

static bool inputs_are_files(const struct texts *inputs)
{
    struct stat status;
    LIST_EACH (input, inputs)
        if (text_equal(*input, "-") || stat(*input, &status) != 0 || !S_ISREG(status.st_mode))
            return false;
    return true;
}

static bool output_is_input(const struct tool_call *call)
{
    struct stat input;
    struct stat output;
    if (stat(call->output, &output) != 0)
        return false;
    LIST_EACH (path, &call->inputs)
        if (stat(*path, &input) == 0 && output.st_dev == input.st_dev &&
            output.st_ino == input.st_ino)
            return true;
    return false;
}

/* A tool finds its other parts from the path that started it, so a bare name gets its folder. */
static const char *start_path_find(struct arena *arena, const char *name, const char *program)
{
    char found[PATH_MAX];
    return !strchr(name, '/') && wrapped_program_find(name, found) &&
                   text_equal(path_resolve(arena, found), path_resolve(arena, program))
               ? arena_text(arena, found)
               : name;
}

struct tool_command tool_command_read(struct arena *arena, enum tool tool, const char *program,
                                      const struct texts *words)
{
    struct tool_command command = {words->items[0], program};
    struct tool_call *call = &command.call;
    *call = tool_call_read(arena, tool, &(struct texts){words->items + 1, words->count - 1, 0});
    /* clang takes another mode from its name, such as clang-cl. */
    if (tool == TOOL_CLANG && !tool_of_path(command.name))
        call->bypass = (struct pair){"mode", "clang was started under another name"};
    if (call->bypass.name)
        return command;
    command.name = start_path_find(arena, command.name, program);
    if (!inputs_are_files(&call->inputs))
        call->bypass = (struct pair){"input", "an input is not a regular file"};
    else if (!is_plain_output(call->output) || !is_plain_output(call->depfile))
        call->bypass = (struct pair){
            "output", "an output is a link, or is not a regular file that it may write"};
    else if (!folder_is_writable(arena, call->output) || !folder_is_writable(arena, call->depfile))
        call->bypass = (struct pair){"output", "an output's folder is missing or read-only"};
    else if (output_is_input(call))
        call->bypass = (struct pair){"output", "its output is its input"};
    else if (call->words.count > LIMIT_OPTIONS || call->inputs.count > LIMIT_INPUTS)
        call->bypass = (struct pair){"limit", "it has too many options"};
    if (!call->bypass.name && call->native_gpu)
        machine_fact_add(arena, &command, "native GPU", gpus_describe(arena, program));
    if (!call->bypass.name && call->native_cpu)
        machine_fact_add(arena, &command, "native processor", processor_describe(arena));
    return command;
}

struct job_spec tool_command_spec(const struct tool_command *command)
{
    return (struct job_spec){JOB_TOOL,
                             {.path = command->call.title},
                             .intercepted = true,
                             .relocatable = secure_getenv(EXEC_RELOCATABLE_VARIABLE),
                             .tool = command};
}
