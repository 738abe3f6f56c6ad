#include "daemon/server/adoption.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct process_info {
    pid_t parent; /* 0 if there is no such process. */
    char name[16];
};

static void text_read(const char *path, char *text, size_t size)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, text, size - 1);
    text[length > 0 ? length : 0] = '\0';
    if (fd >= 0)
        close(fd);
}

/* A pid of 0 means this process. The daemon's parent is read from /proc too, because /proc may
 * belong to a different pid namespace from the one that getppid uses. */
static struct process_info process_info_read(pid_t pid)
{
    char path[64] = "/proc/self/stat";
    char line[256];
    if (pid)
        snprintf(path, sizeof path, "/proc/%d/stat", pid);
    text_read(path, line, sizeof line);

    /* The line reads "PID (NAME) STATE PARENT ...", where the name may hold any character. */
    struct process_info info = {0};
    const char *open = strchr(line, '(');
    const char *close = strrchr(line, ')');
    if (open && close > open && strlen(close) > strlen(") S ")) {
        snprintf(info.name, sizeof info.name, "%.*s", (int)(close - open - 1), open + 1);
        info.parent = (pid_t)strtol(close + strlen(") S "), NULL, 10);
    }
    return info;
}

void adoption_init(struct adoption *adoption, pid_t starter)
{
    for (size_t i = 0; starter && i < COUNT_OF(adoption->ancestors); i++) {
        adoption->ancestors[i] = starter;
        starter = process_info_read(starter).parent;
    }
}

static bool is_sibling(pid_t pid, pid_t parent)
{
    struct process_info info = pid ? process_info_read(pid) : (struct process_info){0};
    return info.parent == parent && !text_equal(info.name, "kcached");
}

static bool has_sibling(struct adoption *adoption, pid_t parent)
{
    bool found = is_sibling(adoption->sibling, parent);
    DIR *listing = found ? NULL : opendir("/proc");
    for (struct dirent *item; listing && !found && (item = readdir(listing));) {
        adoption->sibling = (pid_t)strtol(item->d_name, NULL, 10);
        found = is_sibling(adoption->sibling, parent);
    }
    if (listing)
        closedir(listing);
    return found;
}

/* Whether any thread of the process is blocked in wait, waitpid or waitid. */
static bool is_waiting(pid_t pid)
{
    char path[64 + NAME_MAX];
    char function[64] = "";
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *listing = opendir(path);
    for (struct dirent *item;
         listing && !text_equal(function, "do_wait") && (item = readdir(listing));) {
        snprintf(path, sizeof path, "/proc/%d/task/%s/wchan", pid, item->d_name);
        text_read(path, function, sizeof function);
    }
    if (listing)
        closedir(listing);
    return text_equal(function, "do_wait");
}

enum adoption_state adoption_check(struct adoption *adoption)
{
    pid_t parent = process_info_read(0).parent;
    struct process_info info = process_info_read(parent);
    if (!parent || text_equal(info.name, "systemd") || text_equal(info.name, "init"))
        return ADOPTION_BY_INIT;
    if (has_sibling(adoption, parent))
        return ADOPTION_HARMLESS;
    /* The parent may have started a child, and begun to wait for it, since the check above. */
    if (is_waiting(parent))
        return has_sibling(adoption, parent) ? ADOPTION_HARMLESS : ADOPTION_AWAITED;
    for (size_t i = 0; i < COUNT_OF(adoption->ancestors); i++)
        if (adoption->ancestors[i] == parent)
            return ADOPTION_LAST_CHILD;
    return ADOPTION_HARMLESS;
}
