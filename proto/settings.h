/* The settings that client and daemon read from the environment. Both read all of them, so that a
 * bad value is reported to the person who set it, not in the log of a daemon that never started. */
#pragma once

#include "proto/error.h"
#include "proto/path.h"

struct settings {
    const char *folder; /* Absolute. */
    const char *socket; /* Text that is not set is empty. */
    const char *nvrtc;
    const char *log;
    bool cached_only;
    uint64_t max_bytes;
    uint64_t workers; /* 0: by cores and memory. */
    uint64_t compile_milliseconds;
    uint64_t idle_milliseconds;
};

enum setting_type {
    SETTING_TEXT,
    SETTING_PATH,
    SETTING_SWITCH,
    SETTING_COUNT,
    SETTING_SIZE,
    SETTING_DURATION,
};

struct setting {
    const char *variable;
    enum setting_type type;
    size_t offset;
    const char *fallback;
    const char *help;
};

/* Ends with a row whose variable is NULL. */
extern const struct setting setting_table[];

bool settings_load(struct settings *settings, struct arena *arena, struct error *error);

/* Sets one as if its variable held `value`. `source` is what an error calls it. */
bool settings_override(struct settings *settings, struct arena *arena, const char *variable,
                       const char *source, const char *value, struct error *error);

/* The socket that was named, or else the one in the folder. */
const char *settings_socket(const struct settings *settings, struct arena *arena);
