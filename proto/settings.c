#include "proto/settings.h"

#include <ctype.h>
#include <stddef.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#define AT(member) offsetof(struct settings, member)

const struct setting setting_table[] = {
    {"KCACHE_DIR", SETTING_PATH, AT(folder), "",
     "the store's folder (default $XDG_CACHE_HOME/kcache)"},
    {"KCACHE_SOCKET", SETTING_PATH, AT(socket), "", "use the daemon at this socket; start none"},
    {"KCACHE_NVRTC", SETTING_TEXT, AT(nvrtc), "", "the NVRTC library or toolkit to use, or none"},
    {"KCACHE_CACHED_ONLY", SETTING_SWITCH, AT(cached_only), "0", "1: a miss is an error"},
    {"KCACHE_MAX_SIZE", SETTING_SIZE, AT(max_bytes), "10 GiB", "the store's limit on disk"},
    {"KCACHE_WORKERS", SETTING_COUNT, AT(workers), "0",
     "compiles at once; 0 goes by cores and memory"},
    {"KCACHE_COMPILE_TIMEOUT", SETTING_DURATION, AT(compile_milliseconds), "1h",
     "the longest that one compile may take"},
    {"KCACHE_IDLE_TIMEOUT", SETTING_DURATION, AT(idle_milliseconds), "30m",
     "a daemon started on demand exits when idle this long"},
    {"KCACHE_LOG", SETTING_TEXT, AT(log), "", "a file, or stderr, for each outcome and its reason"},
    {0},
};

struct unit {
    const char *names; /* Each between two bars. */
    uint64_t scale;
};

struct quantity {
    const char *example;
    uint64_t least, most;
    struct unit units[6];
};

#define MOST_AMOUNT ((uint64_t)1 << 60)

static const struct quantity quantities[] = {
    [SETTING_COUNT] = {"a whole number up to 4096", 0, 4096, {{"||", 1}}},
    [SETTING_SIZE] = {"a size of 256K or more, such as 500M or 10 GiB",
                      256 << 10,
                      MOST_AMOUNT,
                      {{"||b|", 1},
                       {"|k|kb|ki|kib|", 1ULL << 10},
                       {"|m|mb|mi|mib|", 1ULL << 20},
                       {"|g|gb|gi|gib|", 1ULL << 30},
                       {"|t|tb|ti|tib|", 1ULL << 40}}},
    [SETTING_DURATION] = {"a time such as 90s, 10m or 1h",
                          1,
                          MOST_AMOUNT,
                          {{"|ms|", 1},
                           {"||s|sec|second|seconds|", 1000},
                           {"|m|min|minute|minutes|", 60000},
                           {"|h|hour|hours|", 3600000},
                           {"|d|day|days|", 86400000}}},
};

static const char *trimmed(struct arena *arena, const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    size_t length = strlen(text);
    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    return arena_format(arena, "%.*s", (int)length, text);
}

/* Not strtod: the application's locale may want a comma. Returns what follows the number. */
static const char *decimal_parse(const char *text, double *number)
{
    if (!isdigit((unsigned char)*text))
        return NULL;
    for (*number = 0; isdigit((unsigned char)*text); text++)
        *number = *number * 10 + (*text - '0');
    if (*text == '.') {
        double divisor = 1;
        for (text++; isdigit((unsigned char)*text); text++) {
            divisor *= 10;
            *number += (*text - '0') / divisor;
        }
    }
    return text;
}

static bool quantity_parse(struct arena *arena, enum setting_type type, const char *text,
                           uint64_t *amount)
{
    const struct quantity *quantity = &quantities[type];
    double number;
    const char *suffix = decimal_parse(trimmed(arena, text), &number);
    if (!suffix || strchr(text, '|') || (type == SETTING_COUNT && strchr(text, '.')))
        return false;

    const char *name = arena_format(arena, "|%s|", trimmed(arena, suffix));
    for (const struct unit *unit = quantity->units; unit->names; unit++) {
        double scaled = number * (double)unit->scale + 0.5;
        if (strcasestr(unit->names, name) && scaled < (double)quantity->most + 1) {
            *amount = (uint64_t)scaled;
            return *amount >= quantity->least;
        }
    }
    return false;
}

static bool switch_parse(struct arena *arena, const char *text, bool *value)
{
    const char *word = arena_format(arena, "|%s|", trimmed(arena, text));
    *value = strcasestr("|1|true|yes|on|", word);
    return *value || strcasestr("|0|false|no|off|", word);
}

static bool setting_parse(const struct setting *setting, struct settings *settings,
                          struct arena *arena, const char *source, const char *text,
                          struct error *error)
{
    void *value = (char *)settings + setting->offset;
    const char *expected = NULL;
    if (setting->type == SETTING_TEXT)
        *(const char **)value = arena_text(arena, text);
    else if (setting->type == SETTING_PATH)
        *(const char **)value = path_expand(arena, text);
    else if (setting->type == SETTING_SWITCH)
        expected = switch_parse(arena, text, value) ? NULL : "1 or 0";
    else if (!quantity_parse(arena, setting->type, text, value))
        expected = quantities[setting->type].example;

    if (arena->failed)
        return FAIL_MEMORY(error);
    return !expected ||
           FAIL(error, STATUS_INVALID, "%s is '%s', but must be %s", source, text, expected);
}

static const char *folder_default(struct arena *arena)
{
    const char *cache = secure_getenv("XDG_CACHE_HOME");
    const char *home = secure_getenv("HOME");
    if (cache && cache[0] == '/')
        return arena_format(arena, "%s/kcache", cache);
    if (home && home[0] == '/')
        return arena_format(arena, "%s/.cache/kcache", home);
    return arena_format(arena, "/tmp/kcache-%u", (unsigned)geteuid());
}

bool settings_load(struct settings *settings, struct arena *arena, struct error *error)
{
    for (const struct setting *setting = setting_table; setting->variable; setting++) {
        const char *text = secure_getenv(setting->variable);
        if (!setting_parse(setting, settings, arena, setting->variable,
                           text_is_empty(text) ? setting->fallback : text, error))
            return false;
    }
    if (text_is_empty(settings->folder))
        settings->folder = folder_default(arena);
    return !arena->failed || FAIL_MEMORY(error);
}

const char *settings_socket(const struct settings *settings, struct arena *arena)
{
    return *settings->socket ? settings->socket
                             : arena_format(arena, "%s/socket", settings->folder);
}

bool settings_override(struct settings *settings, struct arena *arena, const char *variable,
                       const char *source, const char *value, struct error *error)
{
    if (text_is_empty(value))
        return true;
    for (const struct setting *setting = setting_table; setting->variable; setting++)
        if (text_equal(setting->variable, variable))
            return setting_parse(setting, settings, arena, source, value, error);
    return FAIL(error, STATUS_INVALID, "%s is not a setting", variable);
}
