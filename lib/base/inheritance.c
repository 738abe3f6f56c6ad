#include "lib/base/inheritance.h"

#include "lib/base/hash.h"
#include "lib/base/size.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>

static const struct {
    __rlimit_resource_t resource;
    char flag;     /* The ulimit option for the resource. */
    rlim_t unit;   /* The unit in which ulimit counts the resource. */
    rlim_t enough; /* A limit of this or more does no harm. */
} resources[] = {
    {RLIMIT_AS, 'v', KIB, RLIM_INFINITY},
    {RLIMIT_DATA, 'd', KIB, RLIM_INFINITY},
    {RLIMIT_STACK, 's', KIB, RLIM_INFINITY},
    {RLIMIT_CPU, 't', 1, RLIM_INFINITY},
    {RLIMIT_FSIZE, 'f', KIB, RLIM_INFINITY},
    {RLIMIT_NOFILE, 'n', 1, 1024},
    {RLIMIT_NPROC, 'u', 1, 1024},
};

uint64_t inheritance_file_id(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return 0;
    const uint64_t parts[] = {status.st_dev, status.st_ino};
    return hash_short_of(bytes_of(parts, sizeof parts));
}

uint64_t inheritance_mounts(void)
{
    return inheritance_file_id("/proc/self/ns/mnt");
}

struct inheritance inheritance_measure(struct arena *arena)
{
    int niceness = getpriority(PRIO_PROCESS, 0);
    struct inheritance inheritance = {.niceness = niceness > 0 ? (uint64_t)niceness : 0,
                                      .mounts = inheritance_mounts()};
    for (size_t i = 0; i < COUNT_OF(resources); i++) {
        struct rlimit limit;
        if (getrlimit(resources[i].resource, &limit) == 0 && limit.rlim_max < resources[i].enough)
            LIST_PUSH(arena, &inheritance.limits, {i, limit.rlim_max});
    }
    return inheritance;
}

void process_limits_reset(void)
{
    /* The soft stack limit sets the size of each thread's stack and the layout of memory, so it is
     * raised only to the usual value. NVRTC raises the limit further for itself. */
    const rlim_t usual_stack = 8 * MIB;
    for (size_t i = 0; i < COUNT_OF(resources); i++) {
        struct rlimit limit;
        if (getrlimit(resources[i].resource, &limit) != 0)
            continue;
        rlim_t wanted = resources[i].resource == RLIMIT_STACK && limit.rlim_max > usual_stack
                            ? usual_stack
                            : limit.rlim_max;
        if (limit.rlim_cur < wanted)
            setrlimit(resources[i].resource, &(struct rlimit){wanted, limit.rlim_max});
    }

    /* Ask for every core. The kernel narrows the set to the cores that the cgroup allows. */
    cpu_set_t cores;
    memset(&cores, 0xff, sizeof cores);
    sched_setaffinity(0, sizeof cores, &cores);
    sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){0});
}

bool inheritance_is_tighter(const struct inheritance *a, const struct inheritance *b)
{
    LIST_EACH (limit, &a->limits) {
        uint64_t other = UINT64_MAX;
        LIST_EACH (same, &b->limits)
            other = same->resource == limit->resource ? same->value : other;
        if (limit->resource < COUNT_OF(resources) && limit->value < other)
            return true;
    }
    return false;
}

const char *inheritance_describe(struct arena *arena, const struct inheritance *inheritance)
{
    const char *text = "";
    LIST_EACH (limit, &inheritance->limits)
        if (limit->resource < COUNT_OF(resources))
            text = arena_format(arena, "%s, ulimit -%c %ju", text, resources[limit->resource].flag,
                                (uintmax_t)(limit->value / resources[limit->resource].unit));
    if (inheritance->niceness)
        text = arena_format(arena, "%s, nice %ju", text, (uintmax_t)inheritance->niceness);
    return *text ? text + strlen(", ") : "";
}
