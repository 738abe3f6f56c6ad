#include "tools/trace/recorder.h"

#include "lib/base/installed.h"
#include "lib/base/text.h"
#include "lib/base/wrappers.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static struct trace_log *trace;
static bool attached, is_aside;
static enum process_role role;

/* Before glibc 2.36, dlsym gives the oldest version of a function. These are the replaced functions
 * that have two versions, and the version that programs are linked with. A processor whose glibc
 * began later has only one. */
void *recorder_find_next(const char *name)
{
    const char *version = text_equal(name, "realpath")      ? "GLIBC_2.3"
                          : text_after(name, "posix_spawn") ? "GLIBC_2.15"
                                                            : NULL;
    void *function = version ? dlvsym(RTLD_NEXT, name, version) : NULL;
    return function ? function : dlsym(RTLD_NEXT, name);
}

const char *recorder_getenv(const char *name)
{
    for (char **each = environ; each && *each; each++) {
        const char *rest = text_after(*each, name);
        if (rest && *rest == '=')
            return rest + 1;
    }
    return NULL;
}

int recorder_stat(int folder, const char *path, struct stat *status, int flags)
{
    return (int)syscall(SYS_newfstatat, folder, path, status, flags);
}

static void link_read(const char *path, char target[TRACE_PATH_BYTES])
{
    long length = syscall(SYS_readlinkat, AT_FDCWD, path, target, TRACE_PATH_BYTES - 1);
    target[length > 0 ? length : 0] = '\0';
}

static enum process_role role_of(const char *name)
{
    if (text_equal(name, "cudafe++") || text_equal(name, "cicc"))
        return PROCESS_FRONT_END;
    if (text_after(name, "cc1") || text_after(name, "clang"))
        return PROCESS_PREPROCESSOR;
    static const char *const wrappers[] = {WRAPPER_NAMES};
    static const char *const linkers[] = {"ld", "ld.*", "*-ld", "*-ld.*", "lld"};
    if (text_matches_any(name, wrappers, COUNT_OF(wrappers)))
        return PROCESS_WRAPPER;
    if (text_matches_any(name, linkers, COUNT_OF(linkers)))
        return PROCESS_LINKER;
    return text_ends_with(name, "sh") ? PROCESS_SHELL : PROCESS_OTHER;
}

/* Another library's constructor may call us before ours has run. A process has one thread then. */
struct trace_log *recorder_log(void)
{
    if (attached)
        return trace;
    attached = true;

    int saved = errno;
    const char *path = recorder_getenv(TRACE_VARIABLE);
    int fd = path ? (int)syscall(SYS_openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC) : -1;
    /* Only our own log has these seals. The path may lead elsewhere once its owner has died. */
    void *memory = fd >= 0 && fcntl(fd, F_GET_SEALS) == (F_SEAL_SHRINK | F_SEAL_GROW)
                       ? mmap(NULL, TRACE_LOG_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
                       : MAP_FAILED;
    if (fd >= 0)
        close(fd);
    if (memory != MAP_FAILED) {
        char program[TRACE_PATH_BYTES];
        link_read("/proc/self/exe", program);
        ((struct trace_log *)memory)->started++;
        trace = text_equal(text_base_name(program), DEVICE_QUERY_PROGRAM) ? NULL : memory;
        role = trace ? role_of(text_base_name(program)) : PROCESS_OTHER;
        is_aside = trace && recorder_getenv(TRACE_ASIDE_VARIABLE);
        recorder_add(TRACE_START, program, true);
    }
    errno = saved;
    return trace;
}

void recorder_stop(void)
{
    trace = NULL;
}

enum process_role recorder_role(void)
{
    return recorder_log() ? role : PROCESS_OTHER;
}

/* Leaves room for `extra` bytes after the text's NUL. Returns NULL if there is no log, or no room
 * in it. */
static struct trace_record *record_append(enum trace_event event, const char *text, bool exists,
                                          size_t extra)
{
    struct trace_log *log = recorder_log();
    size_t length = strnlen(text, TRACE_PATH_BYTES);
    size_t size = (sizeof(struct trace_record) + length + extra + 8) / 8 * 8;
    uint64_t start = log ? atomic_fetch_add(&log->used, size) : 0;
    if (!log || start + size > TRACE_RECORDS_BYTES)
        return NULL;

    struct trace_record *record = (struct trace_record *)(log->records + start);
    *record = (struct trace_record){(uint16_t)size, (uint8_t)event, exists, role == PROCESS_SHELL,
                                    role == PROCESS_LINKER};
    memcpy(record->text, text, length);
    return record;
}

void recorder_add(enum trace_event event, const char *text, bool exists)
{
    record_append(event, text, exists, 0);
}

void recorder_add_resolved(const char *path, const char *resolved)
{
    size_t size = strlen(resolved) + 1;
    struct trace_record *record = record_append(TRACE_RESOLVE, path, true, size);
    if (record)
        memcpy(record->text + strlen(record->text) + 1, resolved, size);
}

/* File times come from the coarse clock, so a file whose time is behind that clock gets another
 * time at its next change. Times in whole seconds may be rounded down by two. */
static bool is_recent(struct timespec changed)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    if (!changed.tv_nsec)
        return changed.tv_sec + 2 >= now.tv_sec;
    return changed.tv_sec != now.tv_sec ? changed.tv_sec > now.tv_sec
                                        : changed.tv_nsec >= now.tv_nsec;
}

void recorder_add_call(enum trace_event event, int folder, const char *path, bool failed, int fd)
{
    int saved = errno;
    bool absent =
        failed && (errno == ENOENT || errno == ENOTDIR || errno == ELOOP || errno == ENAMETOOLONG);
    if (!path || !*path || (failed && event == TRACE_WRITE))
        return;

    char whole[TRACE_PATH_BYTES];
    if (folder != AT_FDCWD && *path != '/') {
        char link[32];
        snprintf(link, sizeof link, "/proc/self/fd/%d", folder);
        link_read(link, whole);
        snprintf(whole + strlen(whole), sizeof whole - strlen(whole), "/%s", path);
        path = whole;
    }
    struct stat status;
    bool opened =
        event == TRACE_READ && fd >= 0 && recorder_stat(fd, "", &status, AT_EMPTY_PATH) == 0;
    /* A file that is there but could not be opened has no status, and so can never be confirmed. */
    struct trace_record *record = record_append(event, path, !absent, 0);
    if (record && opened) {
        record->recent = is_recent(status.st_ctim);
        record->hashed = S_ISREG(status.st_mode) && !path_is_installed(path) &&
                         !text_after(path, trace->temporary) && hash_of_file(fd, &record->content);
        record->device = status.st_dev;
        record->inode = status.st_ino;
        record->bytes = status.st_size;
        record->modified[0] = status.st_mtim.tv_sec;
        record->modified[1] = status.st_mtim.tv_nsec;
        record->changed[0] = status.st_ctim.tv_sec;
        record->changed[1] = status.st_ctim.tv_nsec;
    }
    errno = saved;
}

const char *recorder_redirect(const char *path, char room[TRACE_PATH_BYTES])
{
    const struct trace_log *log = recorder_log();
    if (!log || !path)
        return path;
    if (*log->file.shown && text_equal(path, log->file.shown))
        return log->file.real;
    for (size_t i = 0; i < TRACE_OUTPUTS; i++)
        if (*log->outputs[i].shown && text_equal(path, log->outputs[i].shown))
            return log->outputs[i].real;
    for (size_t i = 0; i < TRACE_FOLDERS && *log->folders[i].shown; i++) {
        const char *rest = path_below(path, log->folders[i].shown);
        if (rest &&
            snprintf(room, TRACE_PATH_BYTES, "%s%s", log->folders[i].real, rest) < TRACE_PATH_BYTES)
            return room;
    }
    return path;
}

/* clang and lld write a file with such a name, and then rename it to their output. */
static bool is_draft(const char *path)
{
    return strstr(text_base_name(path), ".tmp");
}

bool recorder_must_leave(const char *path)
{
    return recorder_log() && is_aside && path && !text_equal(path, "/dev/null") &&
           (!text_after(path, trace->temporary) ||
            text_after(text_base_name(path), TRACE_OUTPUT_PREFIX));
}

/* What one process reads from a pipe is lost to the other. */
bool recorder_permits_read(int folder, const char *path)
{
    int saved = errno;
    struct stat status;
    bool permitted = !recorder_must_leave(path) || recorder_stat(folder, path, &status, 0) != 0 ||
                     S_ISREG(status.st_mode) || S_ISDIR(status.st_mode) ||
                     text_ends_with(path, "random");
    errno = permitted ? saved : EACCES;
    return permitted;
}

bool recorder_permits_write(int folder, const char *path)
{
    if (recorder_must_leave(path)) {
        errno = EACCES;
        return false;
    }
    struct trace_log *log = recorder_log();
    int saved = errno;
    struct stat status;
    bool permitted = !log || !log->confined || !path || text_after(path, log->temporary) ||
                     text_after(path, "/dev/std") || is_draft(path) ||
                     (recorder_stat(folder, path, &status, 0) == 0 && !S_ISREG(status.st_mode));
    if (!permitted)
        log->write_refused = true;
    errno = permitted ? saved : EACCES;
    return permitted;
}

void recorder_count_launch(int amount)
{
    if (recorder_log())
        trace->launched += amount;
}
