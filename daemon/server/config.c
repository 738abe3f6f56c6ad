#include "daemon/server/config.h"

#include "daemon/log.h"
#include "daemon/pool/capacity.h"
#include "lib/base/memory.h"
#include "lib/base/process.h"
#include "lib/base/size.h"
#include "lib/config/key_files.h"
#include "lib/cuda/toolchain.h"
#include "proto/remote_config.h"
#include "signing/keys.h"

#include <stdlib.h>

/* The default of KCACHE_HOT_SIZE is meant for the disk, and is too much for memory. */
#define DEFAULT_MEMORY_BYTES (64 * MIB)

static bool compilers_add(struct daemon_config *config, const char *named, struct error *error)
{
    struct arena *arena = &config->arena;
    struct toolchain *toolchain = toolchain_new(named, error);
    if (!toolchain)
        return false;
    struct compiler compiler = {arena_text(arena, toolchain->build.text),
                                arena_text(arena, toolchain->library),
                                arena_text(arena, toolchain->builtins)};
    struct compiler linker = {.builtins = ""};
    LIST_PUSH(arena, &config->cache.compilers, compiler);
    if (toolchain_linker(toolchain, arena, &linker.library, &linker.build, error))
        LIST_PUSH(arena, &config->cache.compilers, linker);
    toolchains_free(toolchain);
    return true;
}

static bool shared_resources_find(struct daemon_config *config, enum mode mode, struct error *error)
{
    struct arena *arena = &config->arena;
    const struct settings *settings = &config->settings;
    LIST_EACH (unknown_key, &settings->unknown_keys)
        log_line(LOG_WARNING, "%s", *unknown_key);
    struct key_file keys;
    config->trusted_keys = settings->trusted_keys;
    config->cache.has_trusted_keys = *settings->trusted_keys;
    if (!trusted_keys_file_read(arena, settings->trusted_keys, &keys, error) ||
        (keys.stamp &&
         !trust_narrow(arena, &(struct trust){0}, keys.text, "KCACHE_TRUSTED_KEYS", error)))
        return false;
    config->cache.seeds = settings->seeds;
    config->remote = remote_config_of(settings, arena);
    if (!compilers_add(config, settings->nvrtc, error) && mode == MODE_SYSTEM)
        log_line(LOG_WARNING, "%s", error->text);
    LIST_EACH (toolkit, &settings->toolkits)
        if (!compilers_add(config, *toolkit, error))
            return FAIL(error, error->status, "KCACHE_TOOLKITS: %s", error->text);

    struct texts names = text_split(arena, settings->trusted_users, ", \t");
    LIST_EACH (name, &names) {
        uid_t user;
        if (user_find(*name, &user))
            LIST_PUSH(arena, &config->trusted, user);
        else
            log_line(LOG_WARNING, "KCACHE_TRUSTED_USERS names '%s', and there is no such user",
                     *name);
    }
    return true;
}

struct daemon_config *daemon_config_new(enum mode mode, const struct pairs *flags,
                                        struct error *error)
{
    struct daemon_config *config = memory_new(sizeof *config);
    const struct settings *settings = &config->settings;
    bool by_hand = mode == MODE_FOREGROUND || mode == MODE_SYSTEM;
    config->trusted_keys = "";
    if (!settings_load(&config->settings, &config->arena, flags, error) ||
        (by_hand && !shared_resources_find(config, mode, error))) {
        daemon_config_free(config);
        return NULL;
    }
    config->inheritance = inheritance_measure(&config->arena);
    config->on_demand = mode == MODE_ON_DEMAND;
    config->cache.max_bytes = settings->max_bytes;
    config->cache.published_bytes = settings->hot_bytes;
    config->cache.hot_bytes = settings->values[SETTING_HOT_SIZE].origin == ORIGIN_DEFAULT
                                  ? DEFAULT_MEMORY_BYTES
                                  : settings->hot_bytes;
    config->cache.max_workers = settings->workers ? settings->workers : capacity_measure();
    config->cache.compile_milliseconds = settings->compile_milliseconds;
    config->cache.compile_bytes = settings->compile_bytes;
    return config;
}

void daemon_config_free(struct daemon_config *config)
{
    if (config)
        arena_release(&config->arena);
    free(config);
}

bool daemon_config_trusts(const struct daemon_config *config, uid_t user)
{
    LIST_EACH (trusted, &config->trusted)
        if (*trusted == user)
            return true;
    return false;
}

struct welcome daemon_config_welcome(const struct daemon_config *config, struct arena *arena)
{
    struct welcome welcome = {KCACHE_RELEASE_NUMBER, .inheritance = config->inheritance,
                              .on_demand = config->on_demand};
    LIST_EACH (compiler, &config->cache.compilers)
        LIST_PUSH(arena, &welcome.builds, compiler->build);
    for (enum setting_name name = 0; name < SETTING_TOTAL; name++)
        if (setting_table[name].traits & TRAIT_DAEMON)
            LIST_PUSH(arena, &welcome.settings,
                      {setting_table[name].variable, config->settings.values[name].text});
    return welcome;
}
