#include "tools/cached_tool.h"

#include "client/exec.h"
#include "client/files/tool_paths.h"
#include "client/request/batch.h"
#include "client/request/lease_thread.h"
#include "lib/base/file.h"
#include "proto/limits.h"
#include "tools/tool_command.h"
#include "tools/tool_result.h"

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
    bool started, done;
    const char *output, *depfile; /* The private files that the tool writes. */
    struct artifact artifact;     /* What the tool wrote, whether or not it succeeded. */
    /* Why the run cannot stand for the call, so that the tool must run by itself, or NULL. */
    const char *unusable;
};

static struct texts words_make(struct arena *arena, const struct tool_command *command,
                               const struct request *request)
{
    const struct tool_call *call = &command->call;
    bool has_fixed_names = text_is_empty(request->folder);
    struct texts words = {0};
    LIST_PUSH(arena, &words, command->name);
    LIST_EACH (word, has_fixed_names ? &request->options : &command->arguments)
        LIST_PUSH(arena, &words, *word);
    if (!has_fixed_names)
        return words;
    LIST_PUSH(arena, &words, tool_source_path(arena, request));
    LIST_PUSH(arena, &words, "-o");
    LIST_PUSH(arena, &words, call->output);
    if (call->depfile) {
        LIST_PUSH(arena, &words, "-MF");
        LIST_PUSH(arena, &words, call->depfile);
    }
    return words;
}

/* A tool may succeed and write nothing. */
static bool output_take(struct tool_runner *runner, const char *name, const char *path)
{
    struct arena *arena = runner->run.arena;
    struct loaded_file file;
    struct error error;
    bool loaded = path && file_load(arena, path, LIMIT_ARTIFACT_BYTES, NULL, &file, &error);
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

/* Writes those outputs that the artifact has. The depfile gets the caller's own paths. */
static bool outputs_write(struct arena *arena, const struct plan *plan,
                          const struct tool_call *call, const struct artifact *artifact)
{
    const struct tool_output *code = artifact_output(artifact, call->output_name);
    const struct tool_output *depfile =
        call->depfile ? artifact_output(artifact, OUTPUT_DEPFILE) : NULL;
    struct bytes rule =
        depfile ? path_map_rename(arena, &plan->paths, depfile->content, true) : bytes_of("", 0);
    return !arena->failed && (!depfile || output_replace(call->depfile, rule)) &&
           (!code || output_replace(call->output, code->content));
}

static bool result_make(struct tool_runner *runner, const struct plan *plan, struct error *error)
{
    const struct traced_run *run = &runner->run;
    const struct tool_call *call = &runner->command->call;
    struct arena *arena = run->arena;
    struct artifact *artifact = &runner->artifact;
    *artifact = (struct artifact){.name = text_base_name(plan->request.name),
                                  .toolchain = tool_name(call->tool),
                                  .log = (const char *)run->err.data};

    bool interrupted = WIFSIGNALED(run->child.status) && !run->log->write_refused;
    if (!interrupted && !traced_run_check_writes(run, error)) {
        runner->unusable = arena_text(arena, error->text);
        return false;
    }
    /* A program that was not traced sees neither the fixed names nor the private outputs. */
    if (!interrupted && run->child.status && !traced_run_is_complete(run))
        runner->unusable = "kcache cannot observe this compiler";

    /* nvcc writes the depfile even if the compile then fails. */
    bool has_depfile = !interrupted && output_take(runner, OUTPUT_DEPFILE, runner->depfile);
    if (run->child.status)
        return FAIL(error, STATUS_COMPILE, "%s failed", artifact->toolchain);
    bool has_output = output_take(runner, call->output_name, runner->output);
    struct tool_job job = {&plan->submission,
                           &plan->request,
                           &plan->paths,
                           call->source,
                           .has_line_info = call->line_info,
                           .has_colours = call->tool == TOOL_NVCC && run->out.size + run->err.size};
    if (!has_output || (call->depfile && !has_depfile))
        job.unstorable = arena_format(arena, "the compiler did not write %s",
                                      has_output ? call->depfile : call->output);
    else if (strlen(artifact->log) != run->err.size)
        job.unstorable = "its messages are not text";
    LIST_PUSH(arena, &job.outputs, call->output);
    if (call->depfile)
        LIST_PUSH(arena, &job.outputs, call->depfile);
    if (run->out.size)
        LIST_PUSH(arena, &artifact->outputs, {OUTPUT_STDOUT, run->out});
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
    runner->depfile = command->call.depfile ? traced_run_divert(run, command->call.depfile) : NULL;
    return traced_run_start(run, command->program, words_make(run->arena, command, &plan->request),
                            &plan->request, &plan->paths, command->call.source, error);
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
        !outputs_write(arena, &pending->plan, call, artifact))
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

/* Cached-only mode stops compiles. It does not stop a link, or --version. */
static bool is_compile(struct pair bypass_reason)
{
    return !bypass_reason.name || !text_equal(bypass_reason.name, "mode");
}

static int bypass(kcache_client *client, const struct tool_call *call, struct pair reason)
{
    if (client->settings.cached_only && is_compile(reason))
        return cached_only_refuse(reason.value);
    const char *tool = tool_name(call->tool);
    exec_note_bypass(client, call->source ? tool : NULL, call->source ? call->source : tool,
                     reason);
    return TOOL_RUNS_ITSELF;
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
        if (!outputs_write(run->arena, &pending->plan, call, &runner->artifact))
            return bypass(client, call, unwritable);
        messages_print(run->arena, &pending->plan, run->out, run->err);
        if (pending->artifact)
            exec_note_served(client, tool_name(call->tool), pending->artifact, pending->key);
        else
            summary_add(tool_name(call->tool),
                        run->child.status ? SUMMARY_FAILURE : SUMMARY_COMPILE, 0);
        return exit_status_propagate(run->child.status);
    }
    if (!pending->artifact) {
        enum status status = pending->error.status;
        const char *kind = status == STATUS_LIMIT ? "limit"
                           : status == STATUS_IO  ? "input"
                                                  : "daemon";
        return bypass(client, call, (struct pair){kind, pending->error.text});
    }
    if (!hit_write(run->arena, pending))
        return bypass(client, call, unwritable);
    exec_note_served(client, tool_name(call->tool), pending->artifact, pending->key);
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
    if (!client_new(NULL, NULL, &client, &error)) {
        if (is_compile(command.call.bypass) && exec_must_refuse(tool_name(tool), &error))
            status = cached_only_refuse("nothing compiles");
    } else if (!arena.failed && !settings_skip(&client->settings, tool_name(tool))) {
        status = command_serve(client, &arena, &command);
    }
    arena_release(&arena);
    kcache_client_free(client);
    return status;
}
