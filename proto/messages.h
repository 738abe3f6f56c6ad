/* The messages of the protocol, between client and daemon and between daemon and worker.
 * docs/protocol.md says who sends what, and when. */
#pragma once

#include "lib/base/inheritance.h"
#include "proto/packed_entry.h"

#define PROTOCOL_VERSION 1

#define MAX_REASONS ((size_t)256)

struct nothing {
    bool unused;
};

/* A remote tier, and all that it takes to reach it. */
struct remote_config {
    const char *address; /* Empty: there is none. */
    bool read_only;
    const char *token, *credentials;
    uint64_t fetch_milliseconds, drain_milliseconds;
    struct pairs environment; /* AWS's variables, proxies and certificates. */
};

/* The settings that describe a job, and travel with its connection. */
struct hello {
    uint64_t version; /* The newest that the client speaks. */
    struct texts seeds;
    struct remote_config remote;
    bool shared; /* Work on the shared entries, rather than on the user's own. */
};

struct welcome {
    uint64_t version;      /* The one in use. */
    struct texts builds;   /* The toolchains that it has of its own. */
    struct pairs settings; /* Its own: variable, value. */
    struct inheritance inheritance;
    bool on_demand; /* A client started it, and another may replace it. */
};

/* Asks whether the daemon has the same files at these paths as the client has. */
struct file_check {
    struct texts paths;
    struct numbers ids; /* The inheritance_file_id of each. */
};

struct ping {
    bool deep; /* Answer only if the store is responding too. */
};

struct failure {
    uint64_t status;
    const char *text;
    const char *log;
    uint64_t log_padding;
};

/* Why a label is looked up. A daemon of release 1 takes each of these for LABEL_FETCH. */
enum label_purpose {
    LABEL_FETCH = 0,
    LABEL_FETCH_LOGGED = 1, /* The answer also says which other place has the label. */
    LABEL_INSPECT = 2,      /* No hit or miss is counted. */
    LABEL_REMOVE = 3,       /* The same, and the user's own label always comes first. */
};

/* Which entries would do. */
struct query {
    struct hash digest;
    const char *arch;
    const char *build; /* Empty: any toolchain. */
    bool native;       /* `arch` is a real GPU's, so PTX will do if the toolchain predates it. */
    const char *label; /* If set, in place of the digest, and any code that `arch` runs will do. */
    bool any_build;    /* Failing an entry of `build`, another toolchain's will do. */
    uint64_t purpose;  /* For a label: enum label_purpose. */
    bool seeds_only;   /* For a label: look only in the seeds that the client named. */
};

/* An entry that the client checked, and found not to match its files. */
struct rejection {
    struct hash key;
    struct dependency seen; /* What it has at a path that differs. The path may be empty. */
};
struct rejections LIST_OF(struct rejection);

enum submit_mode {
    SUBMIT_COMPILE = 0,
    SUBMIT_CACHED_ONLY = 1, /* Serve an entry, or explain the miss. */
    SUBMIT_EXPLAIN = 2,     /* The same, but count nothing. */
    SUBMIT_UNCACHED = 3,    /* Let the compiler at the real disk. Private daemons only. */
};

struct submission {
    struct query query; /* The daemon works the digest out for itself. */
    struct bytes request;
    uint64_t mode;
    const char *library; /* The toolchain's paths. */
    const char *builtins;
    uint64_t timeout_milliseconds;
    const char *origin; /* The source file's absolute path, for people. */
    struct rejections rejections;
    struct hash retract; /* The entry last served to this request was counted a hit, wrongly. */
    bool counted;        /* This request has been counted a miss already. */
    struct pair cause;   /* Kind and detail of the first rejection. */
    bool compatible;     /* Failing an entry for the architecture, any that such a GPU can run. */
    struct contents inputs; /* What the request has the hashes of. */
    uint64_t retract_outcome;
    const char *label; /* For what it compiles, so that nothing evicts that before a LABEL. */
    bool background;   /* It waits behind others, and the client asks for the upload. */
    uint64_t memory_bytes;
    bool leftover; /* The label is one that ranks below the seeds: see struct packed_entry. */
};

enum outcome {
    OUTCOME_NONE = 0,
    OUTCOME_COMPILED = 1,
    OUTCOME_HIT = 2,
    OUTCOME_JOINED = 3,
    OUTCOME_SEED = 4,
    OUTCOME_REMOTE = 5,
};

static inline bool outcome_is_hit(uint64_t outcome)
{
    return outcome == OUTCOME_HIT || outcome > OUTCOME_JOINED;
}

/* An entry, a failed compile, or (with no outcome) neither. Unless the client supplied the files
 * itself, it checks the manifest before it believes either. */
struct answer {
    uint64_t outcome;
    struct hash key;
    struct bytes artifact;
    struct bytes manifest;
    struct bytes stat_cache; /* Eight bytes a dependency: the signature of its file, or zero. */
    struct failure failure;
    struct pairs reasons; /* Why this was a miss: kind, detail. */
    struct hash nearest;  /* The entry that the reasons compare with. */
    const char *unstored; /* Why a result could not be kept, if it could not. */
    bool foreign;         /* It was made by another toolchain than the query's. */
    const char *sandbox;  /* Of the worker that made it, as words: "seccomp landlock". */

    /* For a label: where it was found, and the next place that has it for another entry. Each is
     * "own", "shared" or the path of a seed. */
    const char *place, *hidden_place;
    bool leftover; /* The label ranks below the seeds. */
};

/* A reason that tells of a seed or a remote that failed, rather than of the request. */
static inline bool reason_is_tier_error(const struct pair *reason)
{
    return text_equal(reason->name, "seed") || text_equal(reason->name, "remote");
}

struct file_request {
    const char *path;
    struct bytes manifest, stat_cache; /* In place of a path: is each of these still as it was? */
};

struct file_reply {
    uint64_t kind; /* enum path_kind */
    struct bytes content;
    uint64_t device, inode;
    uint64_t stat_hash;
    struct failure failure; /* The file cannot be supplied, and the compile must fail. */
    bool unchanged;         /* Of a manifest. It says nothing of a file whose signature is 0. */
};

struct stat_cache {
    struct query query;
    struct hash key;
    struct bytes stat_cache;
};

struct labelling {
    const char *label;
    struct hash key;
    bool leftover; /* See struct packed_entry. */
};

/* What a worker made of a submission. */
struct job_result {
    struct answer answer;
    struct contents inputs; /* The content of each file in the manifest. */
    bool last;              /* The worker takes no more jobs. */
    bool precompiled;       /* It used a precompiled header. */
    bool has_pch;           /* It remembers what would speed a later compile up. */
};

enum sort_order {
    SORT_USED = 0,
    SORT_CREATED = 1,
    SORT_NAME = 2,
    SORT_BYTES = 3,
    SORT_HITS = 4,
    SORT_ARCH = 5,
};

/* Every condition that is set must hold. */
struct filter {
    const char *key_prefix;
    const char *name_pattern; /* A glob. */
    const char *arch;
    const char *origin;
    struct hash source;
    const char *label, *tag;
    uint64_t order;
    bool reverse;
    uint64_t limit;
    bool own; /* Neither shared entries nor those of seeds. */
    const char *label_pattern;
};

struct summary {
    struct hash key;
    const char *name;
    const char *arch;
    const char *origin;
    struct hash source;
    uint64_t bytes;
    uint64_t hits;
    uint64_t created; /* Microseconds since 1970. */
    uint64_t used;
    struct texts labels, tags;
    const char *place; /* Empty for the user's own; else "shared", or a seed's path. */
};

struct listing {
    struct summaries LIST_OF(struct summary) entries;
};

struct reference {
    struct hash hash;
};

struct pack {
    struct hash key;
    bool bare; /* Without its headers. */
};

struct content {
    struct bytes bytes;
};

struct removal {
    struct hashes keys;
    bool all;
};

struct counter {
    const char *name;
    uint64_t value;
};

struct counters {
    struct counter_list LIST_OF(struct counter) list;
};

struct gc_request {
    uint64_t max_bytes, max_age; /* Each counts only with its flag. The age is in milliseconds. */
    bool by_size, by_age;
};

struct verify_request {
    bool repair;
};

/* What a deposit, a sweep or an audit did. */
struct report {
    uint64_t entries; /* Added, removed or checked. */
    uint64_t bytes;
    struct pairs faults; /* A key or "store", and what is wrong with it. */
};

/* An entry to put in the remote, under the architecture that it was asked for as. */
struct upload {
    struct hash key;
    const char *arch;
};

/* What the daemon asks of its remote helper. */
struct remote_request {
    struct query query;
    struct rejections rejections;
    bool compatible;
    struct bytes packed; /* To publish under the query's architecture. Empty to fetch. */
};

#define OVERFULL_TEXT                                                                              \
    "labelled entries alone pass the limit, so no others are kept: raise KCACHE_MAX_SIZE, or "     \
    "remove some with `kcache rm`"

struct compile_status {
    const char *name, *arch;
    uint64_t milliseconds, waiters;
    uint64_t worker; /* 0 while it is queued. */
};

struct daemon_status {
    uint64_t pid;
    const char *release;
    const char *folder;
    struct numbers workers;
    uint64_t max_workers;
    uint64_t compiling; /* Running or queued. */
    uint64_t waiting;   /* Requests that wait for those. */
    struct compile_statuses LIST_OF(struct compile_status) compiles; /* Of those, the user's own. */
    uint64_t uploads;
    const char *remote, *remote_error; /* Of this connection's. */
    const char *store_error;
    const char *set_aside; /* The newest store that was found damaged. */
    bool overfull;         /* Labelled entries alone pass the limit. */
};

struct gpu {
    uint64_t capability;
};

/* Each message: its number on the wire, its name, and the record in its body. */
#define MESSAGES(X)                                                                                \
    X(1, HELLO, hello)                                                                             \
    X(2, FAILURE, failure)                                                                         \
    X(3, DONE, nothing)                                                                            \
    X(4, LOOKUP, query)                                                                            \
    X(5, SUBMIT, submission)                                                                       \
    X(6, ANSWER, answer)                                                                           \
    X(7, FILE_REQUEST, file_request)                                                               \
    X(8, FILE_REPLY, file_reply)                                                                   \
    X(9, STAT_CACHE, stat_cache)                                                                   \
    X(10, JOB_RESULT, job_result)                                                                  \
    X(11, LIST, filter)                                                                            \
    X(12, LISTING, listing)                                                                        \
    X(13, PACK, pack)                                                                              \
    X(14, PACKED_ENTRY, packed_entry)                                                              \
    X(15, INPUT, reference)                                                                        \
    X(16, CONTENT, content)                                                                        \
    X(17, REMOVE, removal)                                                                         \
    X(18, STATS, nothing)                                                                          \
    X(19, COUNTERS, counters)                                                                      \
    X(20, STATUS, nothing)                                                                         \
    X(21, DAEMON_STATUS, daemon_status)                                                            \
    X(22, STOP, nothing)                                                                           \
    X(23, GPU, gpu)                                                                                \
    X(24, LABEL, labelling)                                                                        \
    X(25, TAG, labelling)                                                                          \
    X(26, BYPASS, pair)                                                                            \
    X(27, WELCOME, welcome)                                                                        \
    X(28, PUT, packed_entry)                                                                       \
    X(29, REPORT, report)                                                                          \
    X(30, FINISH_BUNDLE, nothing)                                                                  \
    X(31, UPLOAD, upload)                                                                          \
    X(32, DRAIN, nothing)                                                                          \
    X(33, REMOTE_CONFIG, remote_config)                                                            \
    X(34, REMOTE_REQUEST, remote_request)                                                          \
    X(35, PING, ping)                                                                              \
    X(36, PONG, nothing)                                                                           \
    X(37, CANCEL, nothing)                                                                         \
    X(38, GC_REQUEST, gc_request)                                                                  \
    X(39, VERIFY_REQUEST, verify_request)                                                          \
    X(40, RELOAD, nothing)                                                                         \
    X(41, METRICS, nothing)                                                                        \
    X(42, RETIRE, nothing)                                                                         \
    X(43, SAME_FILES, file_check)

enum message_type {
#define X(number, name, record) MESSAGE_##name = (number),
    MESSAGES(X)
#undef X
};

/* Room for the body of any message. */
union message {
#define X(number, name, record) struct record as_##name;
    MESSAGES(X)
#undef X
};

/* NULL for a type that this release does not know. */
const struct schema *message_schema(unsigned type);

extern const struct schema query_schema, submission_schema, answer_schema, remote_config_schema,
    remote_request_schema;

/* Refuses a filter whose patterns are past their limit. */
bool filter_check(const struct filter *filter, struct error *error);

/* A failure borrows its text from the error. Raising one always returns false. */
struct failure failure_of(const struct error *error);
bool failure_raise(const struct failure *failure, struct error *error);
