/* The log in which the processes of one run of a tool record the files, programs and variables that
 * they use. It is shared memory, which libkcache-trace.so writes and tools reads. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lib/base/hash.h"

#define TRACE_LIBRARY_NAME "libkcache-trace.so"
/* Holds the path of the log. */
#define TRACE_VARIABLE "KCACHE_EXEC_TRACE"
/* Set for the preprocessor that runs beside a compile, which must have no effect outside the run's
 * private folder. */
#define TRACE_ASIDE_VARIABLE "KCACHE_EXEC_ASIDE"
#define TRACE_LOG_BYTES ((size_t)64 << 20)
#define TRACE_PATH_BYTES 4096

/* nvcc runs this program to learn the GPUs. Its answer is part of the key, so it is not traced. */
#define DEVICE_QUERY_PROGRAM "__nvcc_device_query"

enum trace_event {
    TRACE_READ = 1,       /* A path was opened for reading. */
    TRACE_PROBE,          /* A path was only looked at. */
    TRACE_WRITE,          /* A path was created or opened for writing. */
    TRACE_LIST,           /* A folder was listed. */
    TRACE_EXEC,           /* A path was given to exec. */
    TRACE_START,          /* A process started, and this is its executable. */
    TRACE_LIBRARY,        /* A process had this shared library loaded. */
    TRACE_VARIABLE_READ,  /* The text is the name of an environment variable. */
    TRACE_UNSUPPORTED,    /* The text names a call whose effect cannot be recorded. */
    TRACE_RESOLVE,        /* A path's links were resolved. The result follows the path's NUL. */
    TRACE_LIBRARY_FOLDER, /* A process's loader searches this folder for libraries. */
    TRACE_CLOCK,          /* The preprocessor asked for the date, to expand a macro. */
};

struct trace_record {
    uint16_t size; /* With the text and its padding. */
    uint8_t event;
    bool exists;
    bool by_shell, by_linker;

    /* For a file that was opened: its status then, and whether a change right afterwards could have
     * left that status as it was. */
    bool recent;
    bool hashed; /* `content` is the file's hash when it was opened. */
    struct hash content;
    uint64_t device, inode;
    int64_t bytes, modified[2], changed[2]; /* The times are in seconds and nanoseconds. */

    char text[];
};

/* The tool is shown one path in place of another. The log records the path that it was shown. */
struct trace_redirect {
    char shown[TRACE_PATH_BYTES], real[TRACE_PATH_BYTES]; /* Both are empty for none. */
};

#define TRACE_OUTPUTS 2
#define TRACE_OUTPUT_PREFIX "output-" /* Starts the name of a diverted output. */
#define TRACE_FOLDERS 256

struct trace_log {
    struct trace_redirect file, folders[TRACE_FOLDERS], outputs[TRACE_OUTPUTS];
    char temporary[TRACE_PATH_BYTES]; /* The run's private folder. */
    /* The tool sees fixed names, so it may write no file but its outputs and its private files. */
    bool confined;
    /* The inodes of the files that take the place of a terminal as stdout and stderr, or 0. */
    uint64_t terminals[2];
    /* The process id that nvcc's front ends put into internal names. */
    int32_t name_id;

    _Atomic bool write_refused; /* A confined tool tried to write another file. */
    _Atomic int write_error;    /* The errno of a write that failed, or 0. */

    /* Every program that is launched must report its start, or the log is not complete. */
    _Atomic int64_t launched, started;

    _Atomic uint64_t used; /* Bytes of `records`. If it passes the log's end, records were lost. */
    _Alignas(struct trace_record) char records[];
};

#define TRACE_RECORDS_BYTES (TRACE_LOG_BYTES - sizeof(struct trace_log))
