#include "tools/cached_tool.h"

#include "client/exec.h"
#include "client/files/tool_paths.h"
#include "client/request/batch.h"
#include "client/request/lease_thread.h"
#include "lib/base/file.h"
#include "lib/base/wrappers.h"
#include "proto/limits.h"
#include "tools/tool_command.h"
#include "tools/tool_result.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/wait.h>
#include <unistd.h>

#define OUTPUT_DEPFILE "depfile"

struct tool_runner {
    struct job_runner base;
    const struct tool_command *command;
    struct traced_run run;
    bool started, done, is_executable;
    const char *output, *depfile; /* The private files that the tool writes. */
    struct artifact artifact;     /* What the tool wrote, whether or not it succeeded. */
    /* Why the run cannot stand for the call, so that the tool must run by itself, or NULL. */
    const char *unusable;
};

static struct texts words_make(struct arena *arena, const struct tool_command *command,
                               const struct plan *plan)
{
    const struct tool_call *call = &command->call;
    struct texts words = {0};
    LIST_PUSH(arena, &words, command->name);
    LIST_EACH (word, &plan->tool_arguments)
        LIST_PUSH(arena, &words, *word);
    /* The tool would name its output after the source's fixed name. */
    if (call->source && !call->output_is_named &&
        !text_equal(text_base_name(plan->paths.source.name), text_base_name(call->source))) {
        LIST_PUSH(arena, &words, "-o");
        LIST_PUSH(arena, &words, call->output);
    }
    return words;
}

/* Only the preprocessed code shows whether a path reached the output. nvcc leaves that code for a
 * CUDA source. Returns the words that make it for any other source, or none if it is not needed. */
static struct texts preprocessor_words_make(struct arena *arena, const struct tool_command *command,
                                            const struct plan *plan)
{
    const struct tool_call *call = &command->call;
    struct texts words = {0};
    bool has_source = false;
    bool has_root = false;
    LIST_EACH (root, &plan->paths.list)
        has_root |= root->kind == ROOT_ARGUMENT;
    LIST_PUSH(arena, &words, command->name);
    LIST_PUSH(arena, &words, "-E");
    LIST_PUSH(arena, &words, "-w");
    for (size_t i = 0; i < call->words.count; i++) {
        const struct tool_word *word = &call->words.items[i];
        enum tool_role role = word->role;
        bool is_cuda =
            call->tool == TOOL_NVCC && (call->all_cuda || text_ends_with(word->text, ".cu"));
        bool is_about_outputs = (role >= ROLE_CUBIN && role <= ROLE_LINKED_OBJECT) ||
                                (role >= ROLE_OUTPUT && role <= ROLE_LINK_DEPFILE);
        if (is_about_outputs || role == ROLE_LINK_INPUT || (role == ROLE_SOURCE && is_cuda))
            continue;
        has_source |= role == ROLE_SOURCE;
        LIST_PUSH(arena, &words, plan->tool_arguments.items[i]);
    }
    return has_source && has_root && call->tool != TOOL_PTXAS && !call->host_debug
               ? words
               : (struct texts){0};
}

/* After some failures clang deletes its output, but only if it finds one. So an old output gets a
 * placeholder among the private files, which a time of zero tells from a real output. */
static void placeholder_make(const char *output, const char *private_output)
{
    if (access(output, F_OK) == 0 && mknod(private_output, S_IFREG | S_IRUSR | S_IWUSR, 0) == 0)
        utimensat(AT_FDCWD, private_output, (struct timespec[2]){{0}}, 0);
}

/* A tool may succeed and write nothing. */
static bool output_take(struct tool_runner *runner, const char *name, const char *path)
{
    struct arena *arena = runner->run.arena;
    struct loaded_file file;
    struct error error;
    bool loaded = path && file_load(arena, path, LIMIT_ARTIFACT_BYTES, NULL, &file, &error);
    if (loaded && !file.status.st_mtime)
        return false;
    if (loaded)
        LIST_PUSH(arena, &runner->artifact.outputs, {name, file.content});
    else if (path && error.status != STATUS_NOT_FOUND)
        runner->unusable = arena_text(arena, error.text);
    return loaded;
}

/* The tool writes into a file that exists, so that file keeps its mode. */
static bool output_replace(const char *path, struct bytes content)
{
    struct stat status;
    return file_replace(path, content, stat(path, &status) == 0 ? status.st_mode & ACCESSPERMS : 0);
}

/* An assembler or a linker makes a new file instead. */
static bool code_replace(const struct tool_call *call, struct bytes content, bool is_executable)
{
    if (!call->links && !text_equal(call->output_name, OUTPUT_OBJECT))
        return output_replace(call->output, content);
    mode_t mask = umask(0);
    umask(mask);
    return file_replace(call->output, content, (is_executable ? ACCESSPERMS : DEFFILEMODE) & ~mask);
}

/* Writes those outputs that the artifact has. The depfile gets the caller's own paths. */
static bool outputs_write(struct arena *arena, const struct plan *plan,
                          const struct tool_call *call, const struct artifact *artifact,
                          bool is_executable)
{
    const struct tool_output *code = artifact_output(artifact, call->output_name);
    const struct tool_output *depfile =
        call->depfile ? artifact_output(artifact, OUTPUT_DEPFILE) : NULL;
    struct bytes rule =
        depfile ? path_map_rename(arena, &plan->paths, depfile->content, true) : bytes_of("", 0);
    return !arena->failed && (!depfile || output_replace(call->depfile, rule)) &&
           (!code || code_replace(call, code->content, is_executable));
}

static bool result_make(struct tool_runner *runner, const struct plan *plan, struct error *error)
{
    const struct traced_run *run = &runner->run;
    const struct tool_call *call = &runner->command->call;
    struct arena *arena = run->arena;
    struct artifact *artifact = &runner->artifact;
    *artifact = (struct artifact){
        .name = text_base_name(plan->request.name),
        .log = (const char *)roots_name(arena, &plan->paths, run->err, MENTION_PATH).data};

    bool interrupted = WIFSIGNALED(run->child.status) && !run->log->write_refused;
    if (!interrupted && !traced_run_check_writes(run, error)) {
        runner->unusable = arena_text(arena, error->text);
        return false;
    }
    /* A program that was not traced sees neither the fixed names nor the private outputs. */
    if (!interrupted && run->child.status && !traced_run_is_complete(run))
        runner->unusable = "kcache cannot observe this compiler";
    if (run->child.status &&
        (traced_run_kept_files(run, ".sh").count || traced_run_kept_files(run, ".out").count))
        runner->unusable = "the compiler crashed, and its report must outlast kcache's folder";

    /* nvcc writes the depfile even if the compile then fails. */
    bool has_depfile = !interrupted && output_take(runner, OUTPUT_DEPFILE, runner->depfile);
    if (has_depfile && !arena->failed) {
        struct bytes *rule = &artifact->outputs.items[0].content;
        *rule = roots_name(arena, &plan->paths, *rule, MENTION_PATH);
    }
    if (run->child.status)
        return FAIL(error, STATUS_COMPILE, "%s failed", tool_name(call->tool));
    bool has_output = output_take(runner, call->output_name, runner->output);
    struct stat status;
    runner->is_executable = stat(runner->output, &status) == 0 && (status.st_mode & S_IXUSR);
    struct tool_job job = {&plan->submission,
                           &plan->request,
                           &plan->paths,
                           call->source,
                           call,
                           .has_colours =
                               call->tool != TOOL_PTXAS && run->out.size + run->err.size};
    if (!has_output || (call->depfile && !has_depfile))
        job.unstorable = arena_format(arena, "the compiler did not write %s",
                                      has_output ? call->depfile : call->output);
    else if (runner->is_executable != text_equal(call->output_name, OUTPUT_EXECUTABLE))
        job.unstorable = "its output is not of the kind that kcache expected";
    else if (strlen((const char *)run->err.data) != run->err.size)
        job.unstorable = "its messages are not text";
    LIST_PUSH(arena, &job.outputs, call->output);
    if (call->depfile)
        LIST_PUSH(arena, &job.outputs, call->depfile);
    if (run->out.size)
        LIST_PUSH(arena, &artifact->outputs,
                  {OUTPUT_STDOUT, roots_name(arena, &plan->paths, run->out, MENTION_PATH)});
    tool_result_make(run, &job, artifact, &runner->base.result);
    return true;
}

static bool tool_start(struct tool_runner *runner, const struct plan *plan, struct error *error)
{
    const struct tool_command *command = runner->command;
    struct traced_run *run = &runner->run;
    if (!traced_run_prepare(run, error))
        return false;
    runner->output = traced_run_divert(run, command->call.output);
    if (command->call.tool == TOOL_CLANG)
        placeholder_make(command->call.output, runner->output);
    runner->depfile = command->call.depfile ? traced_run_divert(run, command->call.depfile) : NULL;
    run->preprocessor_words = preprocessor_words_make(run->arena, command, plan);
    return traced_run_start(run, command->program, words_make(run->arena, command, plan),
                            &plan->paths, command->call.source, error);
}

static enum run_state runner_step(struct job_runner *base, const struct plan *plan,
                                  int milliseconds)
{
    struct tool_runner *runner = CONTAINER_OF(base, struct tool_runner, base);
    struct traced_run *run = &runner->run;
    if (runner->done)
        return RUN_DONE;
    struct error error;
    bool running = runner->started || tool_start(runner, plan, &error);
    runner->started = true;
    if (!running)
        runner->unusable = arena_text(run->arena, error.text);
    if (running && !traced_run_await(run, milliseconds))
        return run->child.stopped ? RUN_STOPPED : RUN_BUSY;
    if (!running || !result_make(runner, plan, &error))
        base->result.answer.failure =
            (struct failure){error.status, arena_text(run->arena, error.text)};
    traced_run_release(run);
    runner->done = true;
    return RUN_DONE;
}

static void messages_print(struct arena *arena, const struct plan *plan, struct bytes out,
                           struct bytes err)
{
    file_write_all(STDOUT_FILENO, path_map_rename(arena, &plan->paths, out, false));
    file_write_all(STDERR_FILENO, path_map_rename(arena, &plan->paths, err, false));
}

static bool hit_write(struct arena *arena, const struct pending_request *pending)
{
    const struct tool_call *call = &pending->spec.tool->call;
    const struct artifact *artifact = &pending->artifact->record;
    const struct tool_output *out = artifact_output(artifact, OUTPUT_STDOUT);
    if (!artifact_output(artifact, call->output_name) ||
        (call->depfile && !artifact_output(artifact, OUTPUT_DEPFILE)) ||
        !outputs_write(arena, &pending->plan, call, artifact,
                       text_equal(call->output_name, OUTPUT_EXECUTABLE)))
        return false;
    messages_print(arena, &pending->plan, out ? out->content : bytes_of("", 0),
                   bytes_of_text(artifact->log));
    return true;
}

static int cached_only_refuse(const char *reason)
{
    dprintf(STDERR_FILENO, "kcache: error: in cached-only mode, %s\n", reason);
    return EXIT_FAILURE;
}

static bool makes_no_code(const struct tool_call *call)
{
    return call->bypass.name && text_equal(call->bypass.name, "mode");
}

/* Cached-only mode stops compiles of CUDA. It does not stop a link or the host's compiler. */
static bool is_cuda_compile(const struct tool_call *call)
{
    return call->compiles && !makes_no_code(call) && !tool_is_host_compiler(call->tool);
}

static int bypass(kcache_client *client, const struct tool_call *call, struct pair reason)
{
    if (client->settings.cached_only && is_cuda_compile(call))
        return cached_only_refuse(reason.value);
    const char *tool = tool_name(call->tool);
    exec_note_bypass(client, call->title ? tool : NULL, call->title ? call->title : tool, reason);
    return TOOL_RUNS_ITSELF;
}

static const char *bypass_kind(enum status status)
{
    return status == STATUS_LIMIT        ? "limit"
           : status == STATUS_IO         ? "input"
           : status == STATUS_NOT_CACHED ? "cached-only"
                                         : "daemon";
}

static int outcome_serve(kcache_client *client, struct tool_runner *runner,
                         const struct pending_request *pending)
{
    const struct traced_run *run = &runner->run;
    const struct tool_call *call = &runner->command->call;
    const struct pair unwritable = {"output", "kcache cannot write its output"};

    /* A tool that has started finishes, whatever became of the daemon. */
    while (runner->started && !runner->done)
        runner_step(&runner->base, &pending->plan, -1);
    if (runner->unusable)
        return bypass(client, call, (struct pair){"request", runner->unusable});
    if (runner->started) {
        if (!outputs_write(run->arena, &pending->plan, call, &runner->artifact,
                           runner->is_executable))
            return bypass(client, call, unwritable);
        messages_print(run->arena, &pending->plan, run->out, run->err);
        if (pending->artifact)
            exec_note_served(client, tool_name(call->tool), pending->artifact, pending->key,
                             &pending->reasons);
        else
            summary_add(tool_name(call->tool),
                        run->child.status ? SUMMARY_FAILURE : SUMMARY_COMPILE);
        return exit_status_propagate(run->child.status);
    }
    if (!pending->artifact)
        return bypass(client, call,
                      (struct pair){bypass_kind(pending->error.status), pending->error.text});
    if (!hit_write(run->arena, pending))
        return bypass(client, call, unwritable);
    exec_note_served(client, tool_name(call->tool), pending->artifact, pending->key,
                     &pending->reasons);
    return EXIT_SUCCESS;
}

static int command_serve(kcache_client *client, struct arena *arena,
                         const struct tool_command *command)
{
    if (command->call.bypass.name)
        return bypass(client, &command->call, command->call.bypass);
    struct tool_runner runner = {{runner_step}, command, {arena}};
    struct pending_request pending = {tool_command_spec(command), .runner = &runner.base};
    batch_run(client, &pending, 1, NULL);
    int status = outcome_serve(client, &runner, &pending);
    request_release(&pending);
    return status;
}

int cached_tool_run(enum tool tool, const char *program, const struct texts *words)
{
    if (getenv(EXEC_INSIDE_VARIABLE))
        return TOOL_RUNS_ITSELF;
    setenv(EXEC_INSIDE_VARIABLE, "1", true);
    if (lease_thread_is_parent())
        return TOOL_RUNS_ITSELF;

    struct arena arena = {0};
    struct tool_command command = tool_command_read(&arena, tool, program, words);
    kcache_client *client = NULL;
    struct error error;
    int status = TOOL_RUNS_ITSELF;
    if (tool_is_host_compiler(tool) && makes_no_code(&command.call)) {
        /* Builds ask the host's compiler many questions, so these are not even counted. */
    } else if (!client_new(NULL, NULL, &client, &error)) {
        if (!makes_no_code(&command.call) && exec_must_refuse(tool_name(tool), &error) &&
            is_cuda_compile(&command.call))
            status = cached_only_refuse("nothing compiles");
    } else if (!arena.failed && !settings_skip(&client->settings, tool_name(tool))) {
        status = command_serve(client, &arena, &command);
    }
    arena_release(&arena);
    kcache_client_free(client);
    return status;
}

void wrapper_pass(char **words)
{
    struct arena arena = {0};
    struct settings settings;
    struct error ignored;
    words = own_wrapped_words(words);
    enum tool tool = words ? tool_of_path(*words) : TOOL_NONE;
    bool passes = tool && !getenv(EXEC_INSIDE_VARIABLE) &&
                  settings_load(&settings, &arena, NULL, &ignored) &&
                  !settings_skip(&settings, tool_name(tool));
    arena_release(&arena);
    if (passes)
        wrapped_program_exec(words);
}
