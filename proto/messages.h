/* The messages of the protocol, between client and daemon and between daemon and worker.
 * docs/protocol.md says who sends what, and when. */
#pragma once

#include "proto/entry.h"

#define PROTOCOL_VERSION 1

struct nothing {
    bool unused;
};

struct hello {
    uint64_t version; /* From the client, the newest it speaks; from the daemon, the one in use. */
};

struct failure {
    uint64_t status;
    const char *text;
    const char *log;
    uint64_t log_padding;
};

/* Which entries would do. */
struct query {
    struct hash digest;
    const char *arch;
    const char *build; /* Empty: any toolchain. */
    bool native;       /* `arch` is a real GPU's, so PTX will do if the toolchain predates it. */
    const char *label; /* If set, in place of the digest, and any code that `arch` runs will do. */
};

/* An entry that the client checked, and found not to match its files. */
struct rejection {
    struct hash key;
    struct dependency seen; /* What it has at a path that differs. The path may be empty. */
};
struct rejections LIST_OF(struct rejection);

struct contents LIST_OF(struct bytes);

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
};

enum outcome {
    OUTCOME_NONE = 0,
    OUTCOME_COMPILED = 1,
    OUTCOME_HIT = 2,
    OUTCOME_JOINED = 3,
};

/* An entry, a failed compile, or (with no outcome) neither. Unless the client supplied the files
 * itself, it checks the manifest before it believes either. */
struct answer {
    uint64_t outcome;
    struct hash key;
    struct bytes artifact;
    struct bytes manifest;
    struct bytes memo; /* Eight bytes a dependency: the signature of its file, or zero. */
    struct failure failure;
    struct pairs reasons; /* Why this was a miss: kind, detail. */
    struct hash nearest;  /* The entry that the reasons compare with. */
    const char *unstored; /* Why a result could not be kept, if it could not. */
};

struct ask {
    const char *path;
};

struct supply {
    uint64_t kind; /* enum path_kind */
    struct bytes content;
    uint64_t device, inode;
    uint64_t signature;
    struct failure failure; /* The file cannot be supplied, and the compile must fail. */
};

struct memo {
    struct query query;
    struct hash key;
    struct bytes memo;
};

struct labelling {
    const char *label;
    struct hash key;
};

/* What a worker made of a submission. */
struct product {
    struct answer answer;
    struct contents inputs; /* The content of each file in the manifest. */
    bool last;              /* The worker takes no more jobs. */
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
};

struct listing {
    struct summaries LIST_OF(struct summary) entries;
};

struct reference {
    struct hash hash;
};

struct detail {
    struct bytes request; /* Without its source, which is an input like any header. */
    struct bytes manifest;
    struct bytes artifact;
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

struct state {
    uint64_t pid;
    const char *release;
    const char *folder;
    struct numbers workers;
    uint64_t most_workers;
    uint64_t compiling; /* Running or queued. */
    uint64_t waiting;   /* Requests that wait for those. */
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
    X(7, ASK, ask)                                                                                 \
    X(8, SUPPLY, supply)                                                                           \
    X(9, MEMO, memo)                                                                               \
    X(10, PRODUCT, product)                                                                        \
    X(11, LIST, filter)                                                                            \
    X(12, LISTING, listing)                                                                        \
    X(13, SHOW, reference)                                                                         \
    X(14, DETAIL, detail)                                                                          \
    X(15, INPUT, reference)                                                                        \
    X(16, CONTENT, content)                                                                        \
    X(17, REMOVE, removal)                                                                         \
    X(18, STATS, nothing)                                                                          \
    X(19, COUNTERS, counters)                                                                      \
    X(20, STATUS, nothing)                                                                         \
    X(21, STATE, state)                                                                            \
    X(22, STOP, nothing)                                                                           \
    X(23, GPU, gpu)                                                                                \
    X(24, LABEL, labelling)                                                                        \
    X(25, TAG, labelling)                                                                          \
    X(26, BYPASS, pair)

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

extern const struct schema query_schema, answer_schema;

/* A counter that is not listed is zero. */
uint64_t counter_value(const struct counters *counters, const char *name);

/* A failure borrows its text from the error. Raising one always returns false. */
struct failure failure_of(const struct error *error);
bool failure_raise(const struct failure *failure, struct error *error);
