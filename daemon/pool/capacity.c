#include "daemon/pool/capacity.h"

#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/size.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* The memory to allow for each worker. Most compiles take a tenth of this, and the largest that was
 * measured took more than twice as much. */
#define BYTES_PER_WORKER (1LL << 30)

/* Reads up to two numbers from the start of a file. A missing number, or "max", reads as 0. */
static void numbers_read(struct arena *arena, const char *folder, const char *name,
                         long long numbers[2])
{
    char line[64] = "";
    FILE *file = fopen(arena_format(arena, "%s/%s", folder, name), "re");
    if (file) {
        if (!fgets(line, sizeof line, file))
            line[0] = '\0';
        fclose(file);
    }
    char *rest;
    numbers[0] = strtoll(line, &rest, 10);
    numbers[1] = strtoll(rest, NULL, 10);
}

static size_t workers_limit(size_t workers, long long allowed, long long each)
{
    if (allowed <= 0 || each <= 0)
        return workers;
    size_t fit = allowed < each ? 1 : (size_t)(allowed / each);
    return fit < workers ? fit : workers;
}

static size_t group_limit(struct arena *arena, const char *folder, size_t workers)
{
    long long limit[2];
    long long period[2];
    numbers_read(arena, folder, "cpu.max", limit);
    workers = workers_limit(workers, limit[0], limit[1]);
    numbers_read(arena, folder, "memory.max", limit);
    workers = workers_limit(workers, limit[0], BYTES_PER_WORKER);

    /* These are the files of cgroup version 1. */
    numbers_read(arena, folder, "cpu.cfs_quota_us", limit);
    numbers_read(arena, folder, "cpu.cfs_period_us", period);
    workers = workers_limit(workers, limit[0], period[0]);
    numbers_read(arena, folder, "memory.limit_in_bytes", limit);
    return workers_limit(workers, limit[0], BYTES_PER_WORKER);
}

/* A container may see its own group as the root, so the root counts even if the group is not there.
 */
static size_t ancestry_limit(struct arena *arena, const char *root, const char *group,
                             size_t workers)
{
    for (; group[0] == '/' && group[1]; group = path_folder(arena, group))
        workers = group_limit(arena, arena_format(arena, "%s%s", root, group), workers);
    return group_limit(arena, root, workers);
}

/* Each line is "NUMBER:CONTROLLERS:GROUP". Version 2 has one line, with no controllers. Version 1
 * has a folder under the mount for each controller. */
size_t capacity_within(const char *mount, const char *groups, size_t machine)
{
    struct arena arena = {0};
    struct texts lines = text_split(&arena, groups, "\n");
    size_t workers = machine;
    LIST_EACH (line, &lines) {
        const char *names = strchr(*line, ':');
        const char *group = names ? strchr(++names, ':') : NULL;
        if (!group)
            continue;
        struct texts controllers =
            text_split(&arena, arena_format(&arena, "%.*s", (int)(group - names), names), ",");
        if (!controllers.count)
            workers = ancestry_limit(&arena, mount, group + 1, workers);
        LIST_EACH (controller, &controllers)
            workers = ancestry_limit(&arena, arena_format(&arena, "%s/%s", mount, *controller),
                                     group + 1, workers);
    }
    arena_release(&arena);
    return workers;
}

size_t capacity_measure(void)
{
    cpu_set_t cores;
    long count = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores)
                                                                 : sysconf(_SC_NPROCESSORS_ONLN);
    long long memory = (long long)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    size_t machine = workers_limit(count > 0 ? (size_t)count : 1, memory, BYTES_PER_WORKER);

    struct arena arena = {0};
    struct loaded_file groups;
    struct error ignored;
    if (file_load(&arena, "/proc/self/cgroup", MIB, NULL, &groups, &ignored))
        machine = capacity_within("/sys/fs/cgroup", (const char *)groups.content.data, machine);
    arena_release(&arena);
    return machine;
}
