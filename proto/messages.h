/* Defines the messages that the client, the daemon and the daemon's child processes exchange.
 * docs/protocol.md says how they make up a compile. */
#pragma once

#include "lib/base/inheritance.h"
#include "proto/packed_entry.h"

#define MAX_REASONS ((size_t)256)

/* A client renews its leases this often. A lease passes on if it is not renewed for the longer
 * time. */
#define LEASE_RENEW_MILLISECONDS 250
#define LEASE_EXPIRE_MILLISECONDS 2000

struct nothing {
    bool unused;
};

/* Whose signatures are required of what comes from outside. A zeroed struct requires none. */
struct trust {
    bool is_required;
    struct bytes signers; /* Ed25519 public keys, one after another. */
};

/* The address of a remote, and everything that is needed to reach the remote. */
struct remote_config {
    const char *address; /* Empty if there is no remote. */
    bool read_only;
    const char *token, *credentials;
    uint64_t fetch_milliseconds, drain_milliseconds;
    struct pairs environment; /* The variables for AWS, proxies and certificates. */
    bool takes_sources;
    const char *public_variables;
    const char *signing_key; /* The path of the key that signs uploads, or empty. */
    struct trust trust;      /* The daemon sets this. */
};

/* Names the records of a run of `kcache exec`. Both are zero for any other client. */
struct run_identity {
    struct hash command; /* This is the same wherever the command runs. */
    struct hash own;     /* This is random. */
};

/* The first message on a connection. It holds the client's settings that apply to the whole
 * connection. */
struct hello {
    uint64_t version; /* The client's KCACHE_RELEASE_NUMBER. */
    struct texts seeds;
    struct remote_config remote;
    bool shared; /* Work on the shared entries, rather than on the user's own. */
    /* The text of KCACHE_TRUSTED_KEYS, and its key_file_stamp, which is 0 if that is not set. */
    struct bytes trusted_keys;
    uint64_t keys_stamp;
    const char *signing_key; /* Only a daemon that writes a bundle is told this path. */
    struct run_identity run;
};

struct welcome {
    uint64_t version;    /* The daemon's KCACHE_RELEASE_NUMBER. Every release before 2.0 says 1. */
    struct texts builds; /* The build-ids of the daemon's own toolchains. */
    struct pairs settings; /* The daemon's settings, as pairs of variable and value. */
    struct inheritance inheritance;
    bool on_demand; /* A client started the daemon, and another client may replace the daemon. */
};

/* Asks whether the daemon has the same files at these paths as the client has. */
struct file_check {
    struct texts paths;
    struct numbers ids; /* The inheritance_file_id of each path. */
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

/* Why a label is looked up. */
enum label_purpose {
    LABEL_FETCH = 0,
    LABEL_FETCH_LOGGED = 1, /* The answer also names any other place that has the label. */
    LABEL_INSPECT = 2,      /* No hit or miss is counted. */
    LABEL_REMOVE = 3,       /* Like LABEL_INSPECT, and the user's own label always comes first. */
};

/* Describes the entries that a client would accept. */
struct query {
    struct hash digest;
    const char *arch;
    const char *build; /* The toolchain's build-id, or empty for any toolchain. */
    /* `arch` is a real GPU's, so PTX is accepted if the toolchain is older than the GPU. */
    bool native;
    /* If set, the label replaces the digest, and any code that `arch` can run is accepted. */
    const char *label;
    bool any_build;   /* If no entry was made by `build`, accept another toolchain's entry. */
    uint64_t purpose; /* For a label: enum label_purpose. */
    bool seeds_only;  /* For a label: look only in the seeds that the client named. */

    /* If not zero, the client asks for the answer to be published under this name. */
    struct hash publish_as;
    bool is_handed; /* The client reads that answer through a handover. */
    /* If set, the answer is published only for as long as its entry has this label. */
    const char *publish_label;
    /* The client sends the keys_stamp that `publish_as` stands for. The daemon replaces it with a
     * hash of the connection's trust, so that it shares no answer with a client of other keys. */
    uint64_t trust;
};

/* An entry that the client checked, and found not to match its files. */
struct rejection {
    struct hash key;
    struct dependency seen; /* The client's state of a path that differs. The path may be empty. */
};
struct rejections LIST_OF(struct rejection);

enum submit_mode {
    SUBMIT_COMPILE = 0,
    SUBMIT_CACHED_ONLY = 1, /* Serve an entry, or explain the miss. */
    SUBMIT_EXPLAIN = 2,     /* Like SUBMIT_CACHED_ONLY, but no counter changes. */
    SUBMIT_UNCACHED = 3,    /* The compiler may use the real disk. Private daemons only. */
    SUBMIT_LEASE = 4,       /* On a miss, the client runs the job itself once it is sent a LEASE. */
    /* A miss is the answer, but may first wait for a lease on the value, or take that lease for
     * `timeout_milliseconds`. */
    SUBMIT_GET = 5,
};

struct submission {
    struct query query; /* The daemon computes the digest itself. */
    struct bytes request;
    uint64_t mode;
    const char *library; /* The paths of the toolchain's two libraries. */
    const char *builtins;
    uint64_t timeout_milliseconds;
    const char *origin; /* The source file's absolute path, for display. */
    struct rejections rejections;
    struct hash retract; /* The key of a rejected entry, whose hit the daemon must subtract. */
    bool counted;        /* This request has already been counted as a miss. */
    struct pair cause;   /* The kind and the detail of the first rejection. */
    /* If no entry has the exact architecture, accept any code that the GPU can run. */
    bool compatible;
    struct contents inputs; /* The code whose hashes are in the request's `inputs`. */
    uint64_t retract_outcome;
    /* The label to store with the compiled entry, so that the entry cannot be evicted before a
     * LABEL message arrives. */
    const char *label;
    /* The job waits behind other jobs, and the client asks for the upload itself. */
    bool background;
    uint64_t memory_bytes;
    bool prefetch; /* The job waits behind other jobs, and the daemon uploads its result. */
    /* The client is itself running a leased job, so it must wait for no other lease. */
    bool nested;
    bool recaches;   /* No entry is served, and the result replaces any stored one. */
    bool is_rebuilt; /* The source and the headers come from another entry. */
    bool replaces;   /* The client has the result already, and it replaces any stored one. */
    uint64_t
        holder; /* For SUBMIT_GET, identifies the thread, which never waits for its own lease. */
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

/* An answer holds an entry or a failed compile. An answer with no outcome holds neither. The client
 * checks the manifest before it trusts the answer, unless the job read that client's own files. */
struct answer {
    uint64_t outcome;
    struct hash key;
    struct bytes artifact;
    struct bytes manifest;
    struct bytes stat_cache; /* Eight bytes for each dependency: its file's stat hash, or 0. */
    struct failure failure;
    struct pairs reasons; /* Why the request missed, as pairs of kind and detail. */
    struct hash nearest;  /* The entry that `reasons` compares the request with. */
    const char *unstored; /* Why the result could not be stored, or empty. */
    bool foreign;         /* The entry was made by a different toolchain from the query's. */
    const char *sandbox;  /* The worker's sandbox, such as "seccomp landlock". */

    /* For a label, `place` is where the label was found. `hidden_place` is the next place that has
     * the same label on a different entry. Each is "own", "shared" or the path of a seed. */
    const char *place, *hidden_place;
};

/* Encodes a new artifact into an answer that already has its manifest, and sets the answer's key.
 * Returns false if the result cannot be stored. */
bool answer_set_artifact(struct arena *arena, struct answer *answer, struct artifact *artifact,
                         struct error *error);

/* Returns true if the reason reports a failed seed or remote, and says nothing about the
 * request. */
static inline bool reason_is_tier_error(const struct pair *reason)
{
    return text_equal(reason->name, "seed") || text_equal(reason->name, "remote");
}

static inline bool reasons_blame_tier(const struct pairs *reasons)
{
    LIST_EACH (reason, reasons)
        if (reason_is_tier_error(reason))
            return true;
    return false;
}

/* For a label, the first reason is "damaged" if the store could not be read. */
static inline bool reasons_blame_store(const struct pairs *reasons)
{
    return reasons->count && text_equal(reasons->items[0].name, "damaged");
}

struct file_request {
    const char *path;
    /* Sent in place of `path`, to ask whether all the files of a manifest are unchanged. */
    struct bytes manifest, stat_cache;
};

struct file_reply {
    uint64_t kind; /* enum path_kind */
    struct bytes content;
    uint64_t device, inode;
    uint64_t stat_hash;
    /* If set, the client cannot send the file, and the compile must fail. */
    struct failure failure;
    /* The reply to a request that held a manifest. The reply does not cover a file whose stat hash
     * is 0. */
    bool unchanged;
};

struct stat_cache {
    struct query query;
    struct hash key;
    struct bytes stat_cache;
};

struct labelling {
    const char *label; /* If empty, the entry only becomes one of the user's own. */
    struct hash key;
    bool is_unverified; /* The label is copied from one that came from outside. */
};

/* The job that the library gives to kcache-nvcc. */
struct nvcc_job {
    struct submission submission;
    const char *source_path; /* As the user spelled it. */
    const char *program_ids; /* The path of the file that remembers program ids. */
};

/* The result of one submission, from a worker or from the holder of a lease. */
struct job_result {
    struct answer answer;
    struct contents inputs; /* The content of each file in the manifest. */
    bool last;              /* The worker takes no more jobs. */
    bool precompiled;       /* The compile used a precompiled header. */
    /* The worker holds a snapshot or a precompiled header that could speed up a later compile. */
    bool has_pch;
};

enum sort_order {
    SORT_USED = 0,
    SORT_CREATED = 1,
    SORT_NAME = 2,
    SORT_BYTES = 3,
    SORT_HITS = 4,
    SORT_ARCH = 5,
};

/* Selects the entries to list. An entry must meet every condition that is set. */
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
    bool own; /* Leave out shared entries and the entries of seeds. */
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
    const char *place; /* "shared", the path of a seed, or empty for the user's own entry. */
    bool added;        /* See ADDED_TOOLCHAIN. */
    uint64_t arrival;
    const char *signer; /* The key that the entry's signature names, as in a PEM file, or empty. */
};

struct listing {
    struct summaries LIST_OF(struct summary) entries;
};

struct reference {
    struct hash hash;
};

struct pack {
    struct hash key;
    bool bare; /* Leave out the entry's headers. */
    /* The entry is only to be described, so it is given whether or not it is trusted. */
    bool inspects;
};

struct content {
    struct bytes bytes;
};

struct removal {
    struct hashes keys;
    bool all;
    bool all_unkept; /* Every entry that is neither labelled nor added. */
    /* A label to take off its entry for that architecture. With `with_last_entry`, the entry is
     * removed too if it has no other label. */
    const char *label, *arch;
    bool with_last_entry;
};

struct bundle_end {
    uint64_t recipe; /* Identifies the command that wrote the bundle. It is stored as a counter. */
};

#define RECIPE_COUNTER "recipe"

struct counter {
    const char *name;
    uint64_t value;
};

struct counters {
    struct counter_list LIST_OF(struct counter) list;
};

struct gc_request {
    /* `max_bytes` applies only with `by_size`, and `max_age` only with `by_age`. */
    uint64_t max_bytes, max_age; /* The age is in milliseconds. */
    bool by_size, by_age;
    bool is_dry_run; /* This is for a remote. */
};

struct verify_request {
    bool repair;
    bool signatures; /* Check a bundle's signatures, even if none is required. */
};

/* The result of a put, a gc or a verify. */
struct report {
    uint64_t entries; /* The number of entries added, removed or checked. */
    uint64_t bytes;
    struct pairs faults;         /* Pairs of an entry's key, or "store", and what is wrong. */
    bool is_untrusted;           /* The faults are those of signatures. */
    struct counter_list signers; /* How many entries each key has signed. "" counts the unsigned. */
};

/* Asks for an entry to be uploaded to the remote, under the architecture that was requested. */
struct upload {
    struct hash key;
    const char *arch;
};

/* The entries that a run of `kcache exec` has used so far, in order. */
struct run_report {
    struct run_identity run;
    struct hashes keys;
    bool has_compiled;
    bool is_partial; /* The run has not ended. */
};

/* Names an entry in a remote. */
struct hint {
    struct hash digest, key;
    struct bytes signer; /* Empty for an unsigned entry. */
    uint64_t size;       /* The size of its artifact. */
    bool is_own;         /* This machine made the entry, so its own key is the signer. */
};
struct hints LIST_OF(struct hint);

enum remote_operation {
    REMOTE_FETCH = 0,  /* Finds an entry for the query. */
    REMOTE_UPLOAD = 1, /* Publishes `packed` under the query's architecture, for the run `name`. */
    REMOTE_PREFETCH = 2,  /* Fetches the entry of the one hint. */
    REMOTE_RUN_READ = 3,  /* Gives the hints in the record `name`. */
    REMOTE_RUN_WRITE = 4, /* Makes the hints the record `name`. */
    REMOTE_USE_WRITE = 5, /* Notes that the hints' entries are in use. */
    REMOTE_LEASE = 6,     /* Asks for, renews or ends the lease `name`. */
    REMOTE_LIST = 7,
    REMOTE_GC = 8,
};

enum lease_state {
    LEASE_UNUSABLE = 0, /* The storage cannot keep leases. */
    LEASE_HELD = 1,
    LEASE_FINISHED = 2,  /* The holder has uploaded its result, or has none. */
    LEASE_ABANDONED = 3, /* The holder did not finish, so another machine should. */
    LEASE_BUSY = 4,      /* In a reply: another machine holds it. */
};

struct lease_step {
    uint64_t holder;  /* A random number for this machine's lease. */
    uint64_t state;   /* The state that this machine wants the lease to have. */
    uint64_t version; /* The latest that this machine has seen, or 0 at first. */
    bool has_waited;
    bool is_expired; /* That version has stayed for too long, so its holder is taken for dead. */
};

/* A request to the remote helper. */
struct remote_request {
    uint64_t operation;
    struct query query;
    struct rejections rejections;
    bool compatible;
    struct bytes request; /* The encoded request of a fetch, if signatures are required. */
    struct bytes packed;
    struct hash name;
    struct hints hints;
    bool is_partial; /* The hints are those of a run that has not ended. */
    struct lease_step lease;
    struct gc_request gc;
};

struct remote_reply {
    struct bytes packed;  /* The entry that was fetched, which has been checked, or empty. */
    struct pairs reasons; /* What a miss should mention. */
    struct hash run;      /* The run that uploaded the entry, or zero. */
    uint64_t bytes;       /* What was sent or received. For a gc, what the remote keeps. */
    struct hints hints;
    struct lease_step lease;
    struct listing listing; /* For a gc, the entries that it evicts. */
};

/* The helper is still at work on a request, and needs this much time from now. */
struct remote_progress {
    uint64_t milliseconds;
};

#define OVERFULL_TEXT                                                                              \
    "added and labelled entries alone pass the limit, so no others are kept: raise "               \
    "KCACHE_MAX_SIZE, or remove some with `kcache rm`"

struct compile_status {
    const char *name, *arch;
    uint64_t milliseconds, waiters;
    uint64_t worker; /* The worker's pid, or 0 while the compile is queued. */
};

struct daemon_status {
    uint64_t pid;
    const char *release;
    const char *folder;
    struct numbers workers;
    uint64_t max_workers;
    uint64_t compiling; /* The number of compiles that are running or queued. */
    uint64_t waiting;   /* The number of requests that wait for a compile. */
    /* The running or queued compiles that belong to the user. */
    struct compile_statuses LIST_OF(struct compile_status) compiles;
    uint64_t uploads;
    /* The address and the last error of this connection's remote. */
    const char *remote, *remote_error;
    const char *store_error;
    const char *damaged_path; /* The path of the newest damaged store. */
    bool overfull;            /* The labelled entries alone exceed the size limit. */
};

struct gpu {
    uint64_t capability;
};

/* Each row holds a message's number on the wire, its name, and the record in its body.
 *
 * STAT_CACHE, CANCEL and RENEW get no reply. STOP is answered by the end of the connection. So is
 * RETIRE, but only by an idle daemon that was started on demand. DRAIN waits for all uploads.
 * A worker gets SUBMIT, the remote helper REMOTE_CONFIG and REMOTE_REQUEST, and kcache-nvcc
 * NVCC_JOB. The `kcache` command sends GPU when the library starts it to find the machine's GPU. */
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
    X(30, FINISH_BUNDLE, bundle_end)                                                               \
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
    X(43, SAME_FILES, file_check)                                                                  \
    X(44, LEASE, nothing)                                                                          \
    X(45, RENEW, nothing)                                                                          \
    X(46, NVCC_JOB, nvcc_job)                                                                      \
    X(47, ZERO_STATS, nothing)                                                                     \
    X(48, END_LEASE, query)                                                                        \
    X(49, REMOTE_REPLY, remote_reply)                                                              \
    X(50, PROGRESS, remote_progress)                                                               \
    X(51, RUN_REPORT, run_report)                                                                  \
    X(52, HANDOVER_REQUEST, nothing)                                                               \
    X(53, HANDOVER, nothing)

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

/* Returns NULL for a message type that this release does not know. */
const struct schema *message_schema(unsigned type);

extern const struct schema query_schema, submission_schema, answer_schema, remote_config_schema,
    remote_request_schema, hint_schema;

/* Fails if one of the filter's patterns is longer than LIMIT_PATTERN_BYTES. */
bool filter_check(const struct filter *filter, struct error *error);

/* These functions convert between an error and a failure. The result of failure_of borrows its text
 * from the error. failure_raise always returns false. */
struct failure failure_of(const struct error *error);
bool failure_raise(const struct failure *failure, struct error *error);
