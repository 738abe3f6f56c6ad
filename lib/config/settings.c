#include "lib/config/settings.h"

#include "lib/base/quantity.h"
#include "lib/base/size.h"
#include "lib/base/spelling.h"
#include "lib/config/cache_dir.h"
#include "lib/config/config_file.h"
#include "lib/config/key_files.h"
#include "lib/config/misspelling.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#define PREFIX "KCACHE_"
#define MIN_SIZE_BYTES (256 * KIB)

_Static_assert((int)SETTING_TYPE_COUNT == (int)QUANTITY_COUNT &&
                   (int)SETTING_TYPE_SIZE == (int)QUANTITY_SIZE &&
                   (int)SETTING_TYPE_DURATION == (int)QUANTITY_DURATION &&
                   (int)SETTING_TYPE_SWITCH == (int)QUANTITY_SWITCH,
               "the first types are the quantities");

const struct setting setting_table[SETTING_TOTAL] = {
#define X(name, type, member, traits, fallback, help)                                              \
    {PREFIX #name, SETTING_TYPE_##type, traits, offsetof(struct settings, member), fallback, help},
    SETTINGS(X)
#undef X
};

static const char *key_normalize(struct arena *arena, const char *text)
{
    if (strncasecmp(text, PREFIX, strlen(PREFIX)) == 0)
        text += strlen(PREFIX);
    char *key = (char *)arena_text(arena, text);
    for (char *letter = key; *letter; letter++)
        *letter = (char)(*letter == '-' ? '_' : tolower((unsigned char)*letter));
    return key;
}

const char *setting_key(struct arena *arena, enum setting_name name)
{
    return key_normalize(arena, setting_table[name].variable);
}

bool setting_find(struct arena *arena, const char *key, enum setting_name *name,
                  struct error *error)
{
    const char *wanted = key_normalize(arena, key);
    struct texts keys = {0};
    for (*name = 0; *name < SETTING_TOTAL; (*name)++) {
        const char *own = setting_key(arena, *name);
        if (arena->failed)
            return FAIL_MEMORY(error);
        if (text_equal(own, wanted))
            return true;
        LIST_PUSH(arena, &keys, own);
    }
    return FAIL(error, STATUS_INVALID, "'%s' is not a setting; %s", key,
                spelling_suggest(arena, wanted, &keys));
}

static const char *path_read(struct arena *arena, const char *base, const char *path)
{
    bool relative = base && *path && *path != '/' && !text_after(path, "~/");
    return path_expand(arena, relative ? arena_format(arena, "%s/%s", base, path) : path);
}

/* An error does not quote the address, because the address may hold a password. */
static bool address_read(struct arena *arena, const char *source, const char *base,
                         const char *text, const char **address, struct error *error)
{
    const char *rest = strstr(text, "://");
    const char *scheme =
        key_normalize(arena, arena_format(arena, "%.*s", rest ? (int)(rest - text) : 0, text));
    if (!rest || text_equal(scheme, "file")) {
        *address = path_read(arena, base, rest ? rest + strlen("://") : text);
        return true;
    }
    rest += strlen("://");
    size_t length = strlen(rest);
    while (length && rest[length - 1] == '/')
        length--;
    *address = arena_format(arena, "%s://%.*s", scheme, (int)length, rest);
    if (strpbrk(rest, "@?#"))
        return FAIL(error, STATUS_INVALID,
                    "%s may not hold a user, a password or a query: use KCACHE_REMOTE_TOKEN or "
                    "the AWS variables",
                    source);
    return (strstr("|s3|http|https|", arena_format(arena, "|%s|", scheme)) && strcspn(rest, "/")) ||
           FAIL(error, STATUS_INVALID,
                "%s must be s3://BUCKET/PREFIX, an http:// or https:// address, or a folder",
                source);
}

static bool amount_read(struct arena *arena, const struct setting *setting, const char *source,
                        const char *text, void *member, struct error *error)
{
    uint64_t amount;
    if (!quantity_parse(arena, (enum quantity_kind)setting->type, source, text, &amount, error))
        return false;
    if (setting->type == SETTING_TYPE_SWITCH)
        *(bool *)member = amount;
    else
        *(uint64_t *)member = amount;
    return setting->type != SETTING_TYPE_SIZE || amount >= MIN_SIZE_BYTES ||
           FAIL(error, STATUS_INVALID,
                "%s is '%s', but must be a size of 256K or more, such as 500M or 10 GiB", source,
                text);
}

static const char *paths_read(struct arena *arena, const char *base, const char *text,
                              struct texts *paths)
{
    const char *all = "";
    *paths = text_split(arena, text, ":");
    LIST_EACH (path, paths) {
        *path = path_read(arena, base, *path);
        all = arena_format(arena, "%s%s%s", all, *all ? ":" : "", *path);
    }
    return all;
}

static bool list_has(const char *list, const char *name)
{
    size_t length = strlen(name);
    for (const char *found = list; length && (found = strstr(found, name)); found++)
        if ((found == list || found[-1] == ',') && (!found[length] || found[length] == ','))
            return true;
    return false;
}

bool settings_skip(const struct settings *settings, const char *name)
{
    return list_has(settings->skip, name);
}

static bool skip_read(struct arena *arena, const char *source, const char *text, const char **skip,
                      struct error *error)
{
    struct texts names = text_split(arena, key_normalize(arena, text), ", \t\r");
    *skip = "";
    LIST_EACH (name, &names) {
        if (!list_has(SKIP_NAMES, *name))
            return FAIL(error, STATUS_INVALID, "%s names '%s', but takes only any of " SKIP_NAMES,
                        source, *name);
        *skip = arena_format(arena, "%s%s,", *skip, *name);
    }
    return true;
}

bool setting_set(struct settings *settings, struct arena *arena, enum setting_name name,
                 const char *source, const char *base, const char *text, struct error *error)
{
    const struct setting *setting = &setting_table[name];
    void *member = (char *)settings + setting->offset;
    const char **own = member;
    bool read = true;
    if (name == SETTING_CACHED_ONLY && strcasecmp(text_trim(arena, text), "all") == 0)
        text = "1";
    if (name == SETTING_SKIP) {
        text = text_trim(arena, text);
        read = skip_read(arena, source, text, own, error);
    } else if (setting->type == SETTING_TYPE_TEXT) {
        text = *own = arena_text(arena, text);
    } else if (setting->type == SETTING_TYPE_PATH) {
        const char *word = name == SETTING_NVRTC || name == SETTING_NVCC ? "none"
                           : name == SETTING_LOG                         ? "stderr"
                                                                         : "";
        text = *own = strcasecmp(text, word) == 0 ? word : path_read(arena, base, text);
    } else if (setting->type == SETTING_TYPE_PATHS) {
        text = paths_read(arena, base, text, member);
    } else if (setting->type == SETTING_TYPE_ADDRESS) {
        read = address_read(arena, source, base, text_trim(arena, text), own, error);
        text = *own;
    } else {
        read = amount_read(arena, setting, source, text, member, error);
        text = text_trim(arena, text);
    }
    settings->values[name].text = text;
    return arena->failed ? FAIL_MEMORY(error) : read;
}

/* Loading goes on past an error, so that the caller can still obey the settings that forbid. */
struct loading {
    struct settings *settings;
    struct arena *arena;
    struct error first_error;
    bool may_mean_cached_only;
};

/* `name` is the setting that the error is about, or SETTING_TOTAL if that could be any. */
static void loading_fail(struct loading *loading, enum setting_name name, const struct error *error)
{
    loading->may_mean_cached_only |= name == SETTING_CACHED_ONLY || name == SETTING_TOTAL;
    if (!loading->first_error.status)
        loading->first_error = *error;
}

/* An empty value counts as unset, as an empty variable does in a Dockerfile or a CI job. */
static void setting_override(struct loading *loading, enum setting_name name, enum origin origin,
                             const char *source, const char *text)
{
    struct settings *settings = loading->settings;
    struct error error;
    if (text_is_empty(text))
        return;
    settings->values[name].origin = origin;
    const char *base = origin == ORIGIN_FILE ? path_folder(loading->arena, settings->file) : NULL;
    if (!setting_set(settings, loading->arena, name, source, base, text, &error))
        loading_fail(loading, name, &error);
}

/* Returns the setting with TRAIT_SAFETY that an unknown name was meant to be, or SETTING_TOTAL. */
static enum setting_name safety_setting_guess(struct arena *arena, const char *typed,
                                              enum origin origin)
{
    struct texts keys = {0};
    struct error ignored;
    enum setting_name name;
    for (name = 0; name < SETTING_TOTAL; name++)
        if (setting_table[name].traits & TRAIT_SAFETY)
            LIST_PUSH(arena, &keys, setting_key(arena, name));
    const char *key =
        (origin == ORIGIN_FILE ? key_misspells : variable_misspells)(arena, typed, &keys);
    return key && setting_find(arena, key, &name, &ignored) ? name : SETTING_TOTAL;
}

static bool variable_is_setting(const char *variable)
{
    for (enum setting_name name = 0; name < SETTING_TOTAL; name++)
        if (text_equal(variable, setting_table[name].variable))
            return true;
    return false;
}

/* An unknown key is normally not an error, because it may belong to a later release. */
static void config_file_load(struct loading *loading)
{
    struct settings *settings = loading->settings;
    struct arena *arena = loading->arena;
    struct config_lines lines;
    struct error error;
    settings->file = config_path(arena);
    if (!config_read(arena, settings->file, &lines, &error))
        loading_fail(loading, SETTING_TOTAL, &error);
    for (size_t i = 0; i < lines.count; i++) {
        const struct config_line *line = &lines.items[i];
        const char *place = arena_format(arena, "on line %zu of %s", i + 1, settings->file);
        enum setting_name name;
        if (!line->key)
            continue;
        if (setting_find(arena, line->key, &name, &error)) {
            setting_override(loading, name, ORIGIN_FILE,
                             arena_format(arena, "%s, %s,", line->key, place), line->value);
        } else if ((name = safety_setting_guess(arena, line->key, ORIGIN_FILE)) < SETTING_TOTAL) {
            error_set(&error, STATUS_INVALID, "%s, '%s' is not a setting; did you mean '%s'?",
                      place, line->key, setting_key(arena, name));
            loading_fail(loading, name, &error);
        } else {
            LIST_PUSH(arena, &settings->unknown_keys,
                      arena_format(arena, "%s, %s", place, error.text));
        }
    }
}

static void environment_load(struct loading *loading)
{
    for (enum setting_name name = 0; name < SETTING_TOTAL; name++) {
        const char *variable = setting_table[name].variable;
        setting_override(loading, name, ORIGIN_ENVIRONMENT, variable, secure_getenv(variable));
    }
    for (char **each = environ; each && *each; each++) {
        if (tolower((unsigned char)**each) != 'k')
            continue;
        const char *variable =
            arena_format(loading->arena, "%.*s", (int)strcspn(*each, "="), *each);
        if (variable_is_setting(variable) || text_is_empty(secure_getenv(variable)))
            continue;
        enum setting_name name = safety_setting_guess(loading->arena, variable, ORIGIN_ENVIRONMENT);
        if (name == SETTING_TOTAL)
            continue;
        struct error error;
        error_set(&error, STATUS_INVALID, "the variable %s is not a setting; did you mean %s?",
                  variable, setting_table[name].variable);
        loading_fail(loading, name, &error);
    }
}

static void keys_check(struct loading *loading)
{
    const struct settings *settings = loading->settings;
    struct key_file ignored;
    struct error error;
    if (*settings->signing_key && !signing_key_file_check(settings->signing_key, &error))
        loading_fail(loading, SETTING_SIGNING_KEY, &error);
    if (!trusted_keys_file_read(loading->arena, settings->trusted_keys, &ignored, &error))
        loading_fail(loading, SETTING_TRUSTED_KEYS, &error);
}

static void locations_resolve(struct settings *settings, struct arena *arena)
{
    /* A folder overrides a socket that came from a source of lower precedence. */
    if (settings->values[SETTING_DIR].origin > settings->values[SETTING_SOCKET].origin) {
        settings->socket = "";
        settings->values[SETTING_SOCKET] = (struct setting_value){""};
    }
    struct cache_dir choice = cache_dir_choose(arena, settings->folder);
    settings->values[SETTING_DIR].text = settings->folder = choice.folder;
    settings->moved = choice.note;
    const char *given = secure_getenv(MIRROR_VARIABLE);
    settings->mirror = *choice.shared
                           ? arena_format(arena, "%s/kept-%u", choice.shared, (unsigned)geteuid())
                           : arena_text(arena, given ? given : "");
    if (*choice.shared && !*settings->remote && !*settings->socket)
        settings->values[SETTING_REMOTE].text = settings->remote =
            arena_format(arena, "%s/remote", choice.shared);
}

bool settings_load(struct settings *settings, struct arena *arena, const struct pairs *flags,
                   struct error *error)
{
    struct loading loading = {settings, arena};
    *settings = (struct settings){0};
    for (enum setting_name name = 0; name < SETTING_TOTAL; name++)
        setting_set(settings, arena, name, "", NULL, setting_table[name].fallback, error);
    config_file_load(&loading);
    environment_load(&loading);
    for (size_t i = 0; flags && i < flags->count; i++) {
        const struct pair *flag = &flags->items[i];
        enum setting_name name;
        if (setting_find(arena, flag->name, &name, error))
            setting_override(&loading, name, ORIGIN_FLAG, flag->name, flag->value);
        else
            loading_fail(&loading, SETTING_TOTAL, error);
    }
    keys_check(&loading);
    settings->cached_only |= loading.may_mean_cached_only || text_equal(settings->nvrtc, "none");
    if (loading.first_error.status)
        *error = loading.first_error;
    else
        locations_resolve(settings, arena);
    return arena->failed ? FAIL_MEMORY(error) : !loading.first_error.status;
}

/* Returns true if `text` means the setting's current value. Quantities are compared by amount, so
 * "1h" equals "60m". */
static bool value_equals(const struct settings *settings, struct arena *arena,
                         enum setting_name name, const char *text)
{
    const struct setting *setting = &setting_table[name];
    uint64_t amount;
    struct error ignored;
    if (setting->type >= SETTING_TYPE_SWITCH)
        return text_equal(settings->values[name].text, text);
    return quantity_parse(arena, (enum quantity_kind)setting->type, "", text, &amount, &ignored) &&
           memcmp((const char *)settings + setting->offset, &amount, sizeof amount) == 0;
}

struct texts settings_warnings(const struct settings *settings, struct arena *arena,
                               const struct pairs *running)
{
    struct texts warnings = {0};
    LIST_EACH (unknown_key, &settings->unknown_keys)
        LIST_PUSH(arena, &warnings, *unknown_key);
    for (size_t i = 0; running && i < running->count; i++) {
        const struct pair *theirs = &running->items[i];
        for (enum setting_name name = 0; name < SETTING_TOTAL; name++)
            if (settings->values[name].origin &&
                text_equal(setting_table[name].variable, theirs->name) &&
                !value_equals(settings, arena, name, theirs->value))
                LIST_PUSH(
                    arena, &warnings,
                    arena_format(
                        arena,
                        "%s is '%s' here, but the running daemon has '%s'; that is the daemon's "
                        "setting, so it takes effect after `kcache stop`",
                        theirs->name, settings->values[name].text, theirs->value));
    }
    return warnings;
}

const char *settings_socket(const struct settings *settings, struct arena *arena)
{
    return *settings->socket ? settings->socket
                             : arena_format(arena, "%s/socket", settings->folder);
}
