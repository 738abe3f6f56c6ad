#include "tools/traced_run.h"

#include "client/exec.h"
#include "client/files/tool_values.h"
#include "client/transport/spawn.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/socket.h"
#include "lib/base/wrappers.h"
#include "proto/limits.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_OPEN_FOLDERS 8

static int memory_file_new(const char *name)
{
    int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    return fd < 0 ? fd : descriptor_raise(fd);
}

static bool library_open(struct traced_run *run, struct error *error)
{
    const char *daemon = installed_program_find(run->arena, "kcached");
    const char *path =
        daemon ? arena_format(run->arena, "%s/" KCACHE_BIN_TO_LIB "/" TRACE_LIBRARY_NAME,
                              path_folder(run->arena, path_resolve(run->arena, daemon)))
               : "";
    run->library_fd = open(path, O_RDONLY | O_CLOEXEC);
    if (run->library_fd < 0)
        return FAIL(error, STATUS_TOOLCHAIN,
                    "cannot find " TRACE_LIBRARY_NAME ": reinstall kcache");
    run->library_fd = descriptor_raise(run->library_fd);
    return true;
}

bool traced_run_prepare(struct traced_run *run, struct error *error)
{
    run->library_fd = -1;
    run->log_fd = memory_file_new("trace");
    run->stdout_fd = memory_file_new("stdout");
    run->stderr_fd = memory_file_new("stderr");
    bool opened = run->log_fd >= 0 && run->stdout_fd >= 0 && run->stderr_fd >= 0;
    /* A file that is larger than the limit on file sizes would raise SIGXFSZ. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < TRACE_LOG_BYTES)
        return FAIL(error, STATUS_LIMIT,
                    "the limit on file sizes is too low to trace the compiler");
    void *memory =
        opened && ftruncate(run->log_fd, TRACE_LOG_BYTES) == 0 &&
                fcntl(run->log_fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) == 0
            ? mmap(NULL, TRACE_LOG_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, run->log_fd, 0)
            : MAP_FAILED;
    if (memory == MAP_FAILED)
        return FAIL(error, STATUS_IO, "cannot make the trace log: %s", error_describe(errno));
    run->log = memory;

    const char *parent = text_is_empty(getenv("TMPDIR")) ? "/tmp" : getenv("TMPDIR");
    run->temporary = mkdtemp(
        (char *)arena_format(run->arena, "%s/kcache-run-XXXXXX", path_resolve(run->arena, parent)));
    if (!run->temporary)
        return FAIL(error, STATUS_IO, "cannot make a folder in %s: %s", parent,
                    error_describe(errno));
    return library_open(run, error);
}

static void redirect_set(struct trace_redirect *redirect, const char *shown, const char *real)
{
    snprintf(redirect->shown, sizeof redirect->shown, "%s", shown);
    snprintf(redirect->real, sizeof redirect->real, "%s", real);
}

const char *traced_run_divert(struct traced_run *run, const char *path)
{
    struct trace_redirect *redirect = &run->log->outputs[run->outputs++];
    const char *real =
        arena_format(run->arena, "%s/" TRACE_OUTPUT_PREFIX "%zu", run->temporary, run->outputs);
    redirect_set(redirect, path, real);
    return real;
}

static void surroundings_set(struct traced_run *run)
{
    struct trace_log *log = run->log;
    snprintf(log->temporary, sizeof log->temporary, "%s", run->temporary);

    const int captures[] = {run->stdout_fd, run->stderr_fd};
    struct stat status;
    for (int i = 0; i < 2 && !run->for_library; i++)
        if (isatty(STDOUT_FILENO + i) && fstat(captures[i], &status) == 0)
            log->terminals[i] = status.st_ino;

    /* The folder's name is random. The id is above every real one, and always has ten digits. */
    const uint64_t seed[] = {hash_short_of(bytes_of_text(run->temporary)), clock_date()};
    log->name_id = (int32_t)(1 << 30 | hash_short_of(bytes_of(seed, sizeof seed)) >> 34);
}

/* The library and the log are named by this process's descriptors. Such a path has no space, at
 * which the loader would split it. */
static void child_exec(const struct traced_run *run, const struct path_map *paths,
                       const char *own_folder, const char *program, struct texts words)
{
    struct arena *arena = run->arena;
    setenv(
        "LD_PRELOAD",
        arena_format(arena, "%s%s/fd/%d", preloads_of_others(arena), own_folder, run->library_fd),
        true);
    setenv(TRACE_VARIABLE, arena_format(arena, "%s/fd/%d", own_folder, run->log_fd), true);
    setenv(EXEC_INSIDE_VARIABLE, "1", true);
    setenv("TMPDIR", run->temporary, true);
    if (paths->shown_folder)
        setenv("PWD", paths->shown_folder, true);
    if (run->for_library) {
        setenv("LC_ALL", "C", true);
        setenv(WRAPPERS_PASS_VARIABLE, "1", true);
        setpgid(0, 0);
    }
    dup2(run->stdout_fd, STDOUT_FILENO);
    dup2(run->stderr_fd, STDERR_FILENO);
    LIST_PUSH(arena, &words, NULL);
    if (!arena->failed)
        execv(program, (char *const *)words.items);
    dprintf(STDERR_FILENO, "cannot run %s: %s\n", program, error_describe(errno));
    _exit(EXIT_CANNOT_RUN);
}

static void preprocessor_start(struct traced_run *run, const struct path_map *paths,
                               const char *own_folder, const char *program)
{
    run->log->launched++;
    run->preprocessor = fork();
    run->preprocessor_failed = true;
    if (run->preprocessor)
        return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    run->stdout_fd = open(arena_format(run->arena, "%s/host.ii", run->temporary),
                          O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    run->stderr_fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (run->stdout_fd < 0 || run->stderr_fd < 0 ||
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO) < 0 ||
        setenv(TRACE_ASIDE_VARIABLE, "1", true) != 0)
        _exit(EXIT_CANNOT_RUN);
    child_exec(run, paths, own_folder, program, run->preprocessor_words);
}

static void preprocessor_await(struct traced_run *run)
{
    int status = 0;
    if (run->preprocessor <= 0)
        return;
    if (!run->child.ended || WIFSIGNALED(run->child.status))
        kill(run->preprocessor, SIGKILL);
    run->preprocessor_failed = waitpid(run->preprocessor, &status, 0) < 0 || status;
    run->preprocessor = 0;
}

bool traced_run_start(struct traced_run *run, const char *program, struct texts words,
                      const struct path_map *paths, const char *source, struct error *error)
{
    _Static_assert(LIMIT_FIXED_FOLDERS < TRACE_FOLDERS, "the working folder needs room too");
    struct arena *arena = run->arena;
    if (source && !text_equal(paths->source.name, source))
        redirect_set(&run->log->file, paths->source.name, source);
    size_t count = 0;
    LIST_EACH (root, &paths->list)
        if (root->shown)
            redirect_set(&run->log->folders[count++], root->shown, root->folders.items[0]);
    run->log->confined = count;
    run->log->launched = 1;
    surroundings_set(run);

    const char *own_folder = path_resolve(arena, "/proc/self");
    if (arena->failed)
        return FAIL_MEMORY(error);
    if (access(arena_format(arena, "%s/fd/%d", own_folder, run->log_fd), W_OK) != 0)
        return FAIL(error, STATUS_IO, "cannot trace the compiler without /proc");
    run->start_date = clock_date();
    run->start = clock_microseconds();
    if (run->preprocessor_words.count)
        preprocessor_start(run, paths, own_folder, program);
    if (child_fork(&run->child) == 0)
        child_exec(run, paths, own_folder, program, words);
    return run->child.pid > 0 ||
           FAIL(error, STATUS_IO, "cannot start %s: %s", program, error_describe(errno));
}

static struct bytes printed_read(struct arena *arena, int fd)
{
    struct loaded_file file;
    struct error ignored;
    arena->failed |= !file_load(arena, arena_format(arena, "/proc/self/fd/%d", fd),
                                LIMIT_ARTIFACT_BYTES, NULL, &file, &ignored);
    return arena->failed ? bytes_of("", 0) : file.content;
}

bool traced_run_await(struct traced_run *run, int milliseconds)
{
    child_await(&run->child, milliseconds);
    if (!run->child.ended && run->log->write_refused) { /* The tool must run again anyway. */
        kill(run->child.pid, SIGKILL);
        child_await(&run->child, -1);
    }
    if (!run->child.ended)
        return false;
    run->microseconds = clock_microseconds() - run->start;
    preprocessor_await(run);
    run->out = printed_read(run->arena, run->stdout_fd);
    run->err = printed_read(run->arena, run->stderr_fd);
    return true;
}

bool traced_run_is_complete(const struct traced_run *run)
{
    return run->log->launched == run->log->started && run->log->used <= TRACE_RECORDS_BYTES;
}

bool traced_run_check_writes(const struct traced_run *run, struct error *error)
{
    if (run->log->write_refused)
        return FAIL(error, STATUS_UNTRACKED, "the compiler writes other files than its output");
    return !run->log->write_error ||
           FAIL(error, STATUS_IO, "the compiler could not write its files in %s: %s",
                path_folder(run->arena, run->temporary), error_describe(run->log->write_error));
}

struct texts traced_run_kept_files(const struct traced_run *run, const char *extension)
{
    struct texts files = {0};
    DIR *folder = opendir(run->temporary);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (text_ends_with(entry->d_name, extension))
            LIST_PUSH(run->arena, &files,
                      arena_format(run->arena, "%s/%s", run->temporary, entry->d_name));
    if (folder)
        closedir(folder);
    return files;
}

static int path_remove(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    remove(path);
    return 0;
}

void traced_run_release(struct traced_run *run)
{
    preprocessor_await(run);
    if (run->child.pid > 0 && !run->child.ended) {
        kill(run->child.pid, SIGKILL);
        kill(-run->child.pid, SIGKILL);
        child_await(&run->child, -1);
    }
    if (run->temporary)
        nftw(run->temporary, path_remove, MAX_OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    if (run->log)
        munmap(run->log, TRACE_LOG_BYTES);
    const int fds[] = {run->log_fd, run->library_fd, run->stdout_fd, run->stderr_fd};
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        if (fds[i] >= 0)
            close(fds[i]);
    if (run->child.pid > 0)
        child_release(&run->child);
}
