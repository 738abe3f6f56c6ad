#include "daemon/server/config.h"

#include "daemon/log.h"
#include "daemon/pool/capacity.h"
#include "lib/base/memory.h"
#include "lib/base/process.h"
#include "lib/cuda/toolchain.h"
#include "proto/remote_config.h"

#include <stdlib.h>

static bool compilers_add(struct policy *policy, const char *named, struct error *error)
{
    struct arena *arena = &policy->arena;
    struct toolchain *toolchain = toolchain_new(named, error);
    if (!toolchain)
        return false;
    struct compiler compiler = {arena_text(arena, toolchain->build.text),
                                arena_text(arena, toolchain->library),
                                arena_text(arena, toolchain->builtins)};
    struct compiler linker = {.builtins = ""};
    LIST_PUSH(arena, &policy->cache.compilers, compiler);
    if (toolchain_linker(toolchain, arena, &linker.library, &linker.build, error))
        LIST_PUSH(arena, &policy->cache.compilers, linker);
    toolchains_free(toolchain);
    return true;
}

static bool offerings_find(struct policy *policy, enum mode mode, struct error *error)
{
    struct arena *arena = &policy->arena;
    const struct settings *settings = &policy->settings;
    LIST_EACH (stranger, &settings->strangers)
        log_line(LOG_WARNING, "%s", *stranger);
    policy->seeds = settings->seeds;
    policy->site = site_of(settings, arena);
    if (!compilers_add(policy, settings->nvrtc, error) && mode == MODE_SYSTEM)
        log_line(LOG_WARNING, "%s", error->text);
    LIST_EACH (toolkit, &settings->toolkits)
        if (!compilers_add(policy, *toolkit, error))
            return FAIL(error, error->status, "KCACHE_TOOLKITS: %s", error->text);

    struct texts names = text_split(arena, settings->trusted_users, ", \t");
    LIST_EACH (name, &names) {
        uid_t user;
        if (user_find(*name, &user))
            LIST_PUSH(arena, &policy->trusted, user);
        else
            log_line(LOG_WARNING, "KCACHE_TRUSTED_USERS names '%s', and there is no such user",
                     *name);
    }
    return true;
}

struct policy *policy_new(enum mode mode, const struct pairs *flags, struct error *error)
{
    struct policy *policy = memory_new(sizeof *policy);
    const struct settings *settings = &policy->settings;
    bool by_hand = mode == MODE_BY_HAND || mode == MODE_SYSTEM;
    if (!settings_load(&policy->settings, &policy->arena, flags, error) ||
        (by_hand && !offerings_find(policy, mode, error))) {
        policy_free(policy);
        return NULL;
    }
    policy->inheritance = inheritance_measure(&policy->arena);
    policy->on_demand = mode == MODE_ON_DEMAND;
    policy->cache.max_bytes = settings->max_bytes;
    policy->cache.hot_bytes = settings->hot_bytes;
    policy->cache.most_workers = settings->workers ? settings->workers : capacity_measure();
    policy->cache.compile_milliseconds = settings->compile_milliseconds;
    policy->cache.compile_bytes = settings->compile_bytes;
    return policy;
}

void policy_free(struct policy *policy)
{
    if (policy)
        arena_release(&policy->arena);
    free(policy);
}

bool policy_trusts(const struct policy *policy, uid_t user)
{
    LIST_EACH (trusted, &policy->trusted)
        if (*trusted == user)
            return true;
    return false;
}

struct welcome policy_welcome(const struct policy *policy, struct arena *arena)
{
    struct welcome welcome = {PROTOCOL_VERSION, .inheritance = policy->inheritance,
                              .on_demand = policy->on_demand};
    LIST_EACH (compiler, &policy->cache.compilers)
        LIST_PUSH(arena, &welcome.builds, compiler->build);
    for (enum setting_name name = 0; name < SETTING_TOTAL; name++)
        if (setting_table[name].traits & TRAIT_DAEMON)
            LIST_PUSH(arena, &welcome.settings,
                      {setting_table[name].variable, policy->settings.values[name].text});
    return welcome;
}
