/* Runs a tool as a child, with libkcache-trace.so preloaded into it and into all that it
 * starts. The tool gets a temporary folder of its own, and what it prints is kept. */
#pragma once

#include "client/files/path_map.h"
#include "lib/base/child.h"
#include "tools/trace/trace_log.h"

struct traced_run {
    struct arena *arena;
    /* The run is a library's: it has its own process group, and its messages are in English. */
    bool for_library;

    /* The words of a second run of the tool that preprocesses the host's sources, or none. It runs
     * beside the first, and leaves a file among those that traced_run_kept_files lists. */
    struct texts preprocessor_words;
    pid_t preprocessor;
    bool preprocessor_failed;

    const char *temporary; /* The private temporary folder. */
    struct trace_log *log;
    size_t outputs; /* The number of diverted outputs. */
    int log_fd, library_fd, stdout_fd, stderr_fd;
    struct child child;
    uint64_t start_date, start, microseconds;
    struct bytes out, err; /* Set once the child has ended. */
};

/* Makes the log and the temporary folder. The caller has set the first two members, and must call
 * traced_run_release even if this fails. */
bool traced_run_prepare(struct traced_run *run, struct error *error);

/* Makes the tool write to a private file in place of the output `path`, so that no other process
 * can alter the result. Returns the private file's path. Call it at most TRACE_OUTPUTS times. */
const char *traced_run_divert(struct traced_run *run, const char *path);

/* Starts the program, whose `words` begin with argv[0]. The tool is shown the map's fixed roots,
 * and the file `source`, if that is not NULL, under the map's name for the source. */
bool traced_run_start(struct traced_run *run, const char *program, struct texts words,
                      const struct path_map *paths, const char *source, struct error *error);

/* Waits as child_await does. Returns true if the child has ended. */
bool traced_run_await(struct traced_run *run, int milliseconds);

/* Returns true if every process of the run was traced. */
bool traced_run_is_complete(const struct traced_run *run);

/* Fails if the ended run could not write all that it wanted to, even if it exited with 0. */
bool traced_run_check_writes(const struct traced_run *run, struct error *error);

/* Lists the files with this extension that the ended run left in its temporary folder. */
struct texts traced_run_kept_files(const struct traced_run *run, const char *extension);

/* Kills a library's run that has not ended, removes the temporary folder, and releases the signals.
 */
void traced_run_release(struct traced_run *run);
