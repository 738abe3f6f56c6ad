/* Defines every setting in one table, and loads the settings' values. The environment overrides the
 * config file, and flags override both.
 *
 * The client and the daemon both read all settings. So a bad value is reported to the person who
 * set it, and not in the log of a daemon that never started. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/path.h"
#include "lib/config/adapters.h"

/* Each row holds a setting's name, type, member of struct settings, traits, default and help. */
#define SETTINGS(X)                                                                                \
    X(DIR, PATH, folder, 0, "", "the store's folder (default $XDG_CACHE_HOME/kcache)")             \
    X(SOCKET, PATH, socket, 0, "", "use the daemon at this socket; start none")                    \
    X(NVRTC, PATH, nvrtc, 0, "", "the NVRTC library or toolkit to use, or none")                   \
    X(NVCC, PATH, nvcc, 0, "", "the nvcc to use for --compiler nvcc, or none")                     \
    X(SKIP, TEXT, skip, TRAIT_SAFETY, "", "tools to leave alone: any of " SKIP_NAMES)              \
    X(ANY_NVRTC, SWITCH, any_nvrtc, 0, "0", "1: entries made by another build of NVRTC will do")   \
    X(CACHED_ONLY, SWITCH, cached_only, TRAIT_SAFETY, "0",                                         \
      "1: no GPU code compiles, and a miss is an error")                                           \
    X(RECACHE, SWITCH, recache, 0, "0", "1: compile afresh, and replace the entry")                \
    X(PUBLISH, SWITCH, publish, 0, "1", "0: ask the daemon for every hit")                         \
    X(LOG, PATH, log, 0, "", "a file, or stderr, for each outcome and its reason")                 \
    X(COMPILE_TIMEOUT, DURATION, compile_milliseconds, 0, "1h",                                    \
      "the longest that one compile may take")                                                     \
    X(COMPILE_MEMORY, SIZE, compile_bytes, 0, "16 GiB", "the most memory that one may take")       \
    X(DAEMON_TIMEOUT, DURATION, daemon_milliseconds, 0, "5s",                                      \
      "a daemon that is silent this long counts as hung")                                          \
    X(SEEDS, PATHS, seeds, TRAIT_SAFETY, "", "read-only bundles, separated by :")                  \
    X(LABELS_FROM_SEEDS, SWITCH, labels_from_seeds, TRAIT_SAFETY, "0",                             \
      "1: fetch labels from the seeds alone")                                                      \
    X(REMOTE, ADDRESS, remote, 0, "", "an s3:// or http(s):// address, or a folder")               \
    X(REMOTE_READ_ONLY, SWITCH, remote_read_only, TRAIT_SAFETY, "0", "1: upload nothing")          \
    X(REMOTE_SOURCES, SWITCH, remote_sources, 0, "0", "1: upload each entry's source too")         \
    X(PUBLIC_VARIABLES, TEXT, public_variables, 0, "",                                             \
      "variables that a shared entry may depend on")                                               \
    X(REMOTE_TOKEN, TEXT, remote_token, TRAIT_SECRET, "", "a bearer token for an HTTP remote")     \
    X(REMOTE_CREDENTIALS, TEXT, remote_credentials, TRAIT_SECRET, "",                              \
      "a command that prints S3 credentials, as credential_process does")                          \
    X(REMOTE_TIMEOUT, DURATION, remote_milliseconds, 0, "3s", "how long the remote may be silent") \
    X(UPLOAD_WAIT, DURATION, upload_milliseconds, 0, "20s",                                        \
      "how long exec, stop and SIGTERM wait for uploads")                                          \
    X(SIGNING_KEY, PATH, signing_key, TRAIT_SAFETY, "",                                            \
      "a private key that signs uploads and bundles")                                              \
    X(TRUSTED_KEYS, PATH, trusted_keys, TRAIT_SAFETY, "",                                          \
      "public keys; nothing from outside is served unless one signed it")                          \
    X(SHARED, SWITCH, shared, 0, "0", "1: work on the entries that are served to all users")       \
    X(SYSTEM_SOCKET, PATH, system_socket, 0, "/run/kcache/socket",                                 \
      "where a system daemon listens")                                                             \
    X(DAEMON_USER, TEXT, daemon_user, 0, "", "trust a daemon of this user's, as well as root's")   \
    X(MAX_SIZE, SIZE, max_bytes, TRAIT_DAEMON, "10 GiB", "the store's limit on disk")              \
    X(HOT_SIZE, SIZE, hot_bytes, TRAIT_DAEMON, "1 GiB", "recent entries to keep ready for hits")   \
    X(WORKERS, COUNT, workers, TRAIT_DAEMON, "0", "compiles at once; 0 goes by cores and memory")  \
    X(IDLE_TIMEOUT, DURATION, idle_milliseconds, TRAIT_DAEMON, "30m",                              \
      "a daemon started on demand exits when idle this long")                                      \
    X(TRUSTED_USERS, TEXT, trusted_users, TRAIT_DAEMON, "",                                        \
      "who may make shared entries, besides root")                                                 \
    X(TOOLKITS, PATHS, toolkits, TRAIT_DAEMON, "", "more NVRTCs for a system daemon to offer")

enum setting_name {
#define X(name, ...) SETTING_##name,
    SETTINGS(X)
#undef X
    SETTING_TOTAL
};

enum setting_type {
    SETTING_TYPE_COUNT,
    SETTING_TYPE_SIZE,
    SETTING_TYPE_DURATION,
    SETTING_TYPE_SWITCH,
    SETTING_TYPE_TEXT,
    SETTING_TYPE_PATH,
    SETTING_TYPE_PATHS,
    SETTING_TYPE_ADDRESS, /* A URL, or else a path. */
};

enum {
    TRAIT_DAEMON = 1, /* The setting belongs to the daemon, and is not sent with a request. */
    TRAIT_SECRET = 2,
    TRAIT_SAFETY =
        4, /* The setting forbids something, so a name that is nearly its own is an error. */
};

struct setting {
    const char *variable;
    enum setting_type type;
    unsigned traits;
    size_t offset;
    const char *fallback;
    const char *help;
};

extern const struct setting setting_table[SETTING_TOTAL];

enum origin {
    ORIGIN_DEFAULT,
    ORIGIN_FILE,
    ORIGIN_ENVIRONMENT,
    ORIGIN_FLAG, /* A command-line flag, or an application's client option. */
};

/* A client starts a daemon with the folder that it has chosen, and gives it the mirror in this. */
#define MIRROR_VARIABLE "KCACHE_MIRROR"

/* The loaded settings. A string that is not set is empty. Paths are absolute. */
struct settings {
    const char *folder, *socket, *system_socket, *nvrtc, *log;
    const char *remote, *remote_token, *remote_credentials, *public_variables;
    const char *daemon_user, *trusted_users;
    const char *signing_key, *trusted_keys;
    const char *nvcc;
    const char *skip; /* Names of tools, in lower case, each followed by a comma. */
    struct texts seeds, toolkits;
    bool any_nvrtc, cached_only, recache, publish, labels_from_seeds, remote_read_only,
        remote_sources, shared;
    uint64_t max_bytes, hot_bytes, compile_bytes;
    uint64_t workers;
    uint64_t compile_milliseconds, daemon_milliseconds, idle_milliseconds;
    uint64_t remote_milliseconds, upload_milliseconds;

    struct setting_value {
        const char *text;
        enum origin origin;
    } values[SETTING_TOTAL];
    const char *file;  /* The config file, whether or not it exists. */
    const char *moved; /* Why the store is not in the intended folder, or empty. */
    /* If the intended folder is shared between hosts, its subfolder for kept entries. Else empty.
     */
    const char *mirror;
    struct texts unknown_keys; /* A warning for each unknown key in the config file. */
};

/* Loads every setting, allocating from the arena. `flags` pairs the names of settings with values,
 * and may be NULL. After a failure, the valid settings are still set, and cached-only mode is on if
 * the user may have meant it. */
bool settings_load(struct settings *settings, struct arena *arena, const struct pairs *flags,
                   struct error *error);

/* Parses `text` and sets one setting. `source` names the value in an error message. A relative path
 * starts from `base`, or from the working folder if `base` is NULL. */
bool setting_set(struct settings *settings, struct arena *arena, enum setting_name name,
                 const char *source, const char *base, const char *text, struct error *error);

/* Finds a setting by any spelling of its key: max_size, max-size or KCACHE_MAX_SIZE. */
bool setting_find(struct arena *arena, const char *key, enum setting_name *name,
                  struct error *error);

/* Returns the setting's key as the config file spells it, such as max_size. */
const char *setting_key(struct arena *arena, enum setting_name name);

/* Returns a warning for each unknown key, and for each setting that has no effect because the
 * running daemon has another value. `running` holds that daemon's settings, or is NULL. */
struct texts settings_warnings(const struct settings *settings, struct arena *arena,
                               const struct pairs *running);

/* Returns the configured socket, or else the socket in the store's folder. */
const char *settings_socket(const struct settings *settings, struct arena *arena);

/* Returns true if KCACHE_SKIP names the tool or the adapter. */
bool settings_skip(const struct settings *settings, const char *name);
