#include "client/files/dependencies.h"

#include "client/files/program_id.h"
#include "client/files/std_headers.h"
#include "client/files/tool_values.h"
#include "client/files/trust.h"
#include "client/files/verified_files.h"
#include "lib/base/file.h"
#include "lib/base/file_system.h"
#include "lib/base/installed.h"
#include "lib/base/reader.h"
#include "lib/cuda/tool_call.h"
#include "proto/limits.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>

#include <fcntl.h>
#include <unistd.h>

/* The kind of a path that could not be examined. It matches no manifest, and it fails a compile. */
#define PATH_ERROR 255

#define MANY_DEPENDENCIES 32

/* The state of one file: a real path, one of kcache's standard headers, or a file in a
 * recording. */
struct file_state {
    const char *path;
    struct bytes text; /* The content, if the file is not on disk. */
    uint64_t kind;
    uint64_t device, inode, stamp, modified;

    /* These are set when the file is read. `unmarked` means that any byte-order mark was dropped
     * before hashing. `settled` means that an equal stamp implies equal content. */
    bool hashed, unmarked, settled;
    struct hash content;
    struct table_link link;
};

struct file_identity {
    uint64_t device, inode;
    size_t index;
};

void dependency_checker_release(struct dependency_checker *checker)
{
    table_clear(&checker->states);
    arena_release(&checker->arena);
}

static uint64_t kind_of_errno(int number)
{
    if (number == ENOENT || number == ENOTDIR || number == ELOOP || number == ENAMETOOLONG)
        return PATH_ABSENT;
    return number == EACCES || number == EPERM ? PATH_UNREADABLE : PATH_ERROR;
}

static void file_state_describe(struct file_state *state, const struct stat *status)
{
    state->kind = S_ISREG(status->st_mode)   ? PATH_FILE
                  : S_ISDIR(status->st_mode) ? PATH_FOLDER
                                             : PATH_UNREADABLE; /* Never open a pipe or a device. */
    state->device = status->st_dev;
    state->inode = status->st_ino;
    state->stamp = file_stat_hash(status);
    state->modified = (uint64_t)status->st_mtim.tv_sec;
}

static struct file_state *file_state_stat(struct dependency_checker *checker, const char *path,
                                          size_t length)
{
    struct file_state *state = table_find(&checker->states, bytes_of(path, length));
    if (state || !(state = arena_new(&checker->arena, 1, sizeof *state)))
        return state;
    state->path = (const char *)arena_copy(&checker->arena, bytes_of(path, length)).data;

    struct stat status;
    const char *below = checker->folder ? text_after(state->path, checker->folder) : NULL;
    if (below && below[0] == '/' && below[1] && below[1] != '/'
            ? fstatat(checker->folder_fd, below + 1, &status, 0) == 0
            : stat(state->path, &status) == 0)
        file_state_describe(state, &status);
    else
        state->kind = kind_of_errno(errno);
    bool added = !checker->arena.failed &&
                 table_add(&checker->states, &state->link, bytes_of(state->path, length), state);
    return added ? state : NULL;
}

/* Most absent paths lie under a few missing folders, so one stat of a folder answers for many
 * paths. The first `known` bytes of the path name a root, which is not worth a stat. */
static struct file_state *file_state_at(struct dependency_checker *checker, const char *path,
                                        size_t known, bool expect_absent)
{
    const char *slash = expect_absent && path[known] ? strchr(path + known + 1, '/') : NULL;
    for (; slash; slash = strchr(slash + 1, '/')) {
        struct file_state *folder = file_state_stat(checker, path, (size_t)(slash - path));
        if (!folder || folder->kind == PATH_ABSENT)
            return folder;
    }
    return file_state_stat(checker, path, strlen(path));
}

static struct file_state *file_state_absent(struct dependency_checker *checker)
{
    return arena_new(&checker->arena, 1, sizeof(struct file_state));
}

static struct file_state *file_state_under(struct dependency_checker *checker, const char *folder,
                                           const char *rest, bool expect_absent)
{
    char path[PATH_MAX];
    size_t known = strlen(folder);
    size_t more = strlen(rest);
    if (known + more >= sizeof path) /* No file has so long a name. */
        return file_state_absent(checker);
    memcpy(mempcpy(path, folder, known), rest, more + 1);
    return file_state_at(checker, path, known, expect_absent);
}

static struct file_state *file_state_standard(struct dependency_checker *checker, const char *name,
                                              bool unmarked)
{
    struct file_state *state = arena_new(&checker->arena, 1, sizeof *state);
    struct standard_header *standard = standard_header_find(name);
    if (state && standard) {
        state->kind = PATH_FILE;
        state->text = bytes_of(standard->text, standard->size);
        state->device = UINT64_MAX;
        state->inode = (uint64_t)(standard - standard_headers);
        state->content = standard_header_hash(standard);
        state->hashed = true;
        state->unmarked = unmarked; /* The header has no byte-order mark. */
    }
    return state;
}

/* A path that was not recorded counts as absent. The new entry's manifest records that absence, so
 * the entry cannot be served where the file exists. */
static struct file_state *file_state_recorded(struct dependency_checker *checker,
                                              const struct recording *recording, const char *path)
{
    const struct dependencies *all = &recording->parts.manifest.dependencies;
    const struct contents *headers = &recording->packed->headers;
    struct file_state *state = arena_new(&checker->arena, 1, sizeof *state);
    for (size_t i = 0, files = 0; state && i < all->count;
         files += all->items[i++].kind == PATH_FILE) {
        const struct dependency *dependency = &all->items[i];
        if (!text_equal(dependency->path, path) ||
            (dependency->kind == PATH_FILE && files >= headers->count))
            continue;
        state->kind = dependency->kind;
        state->text = dependency->kind == PATH_FILE ? headers->items[files] : bytes_of("", 0);
        state->device = UINT64_MAX - 1;
        state->inode = dependency->same_as ? dependency->same_as - 1 : i;
        break;
    }
    return state;
}

/* Returns the state of the file that the compiler knows as `path`, or NULL if memory ran out. */
static struct file_state *file_state_find(struct dependency_checker *checker,
                                          const struct path_map *paths, const char *path,
                                          bool expect_absent)
{
    const char *rest = path;
    const struct root *root = path_map_find(paths, path, &rest);
    if (!root && paths->recording)
        return file_state_recorded(checker, paths->recording, path);
    if (!root)
        return file_state_under(checker, path[0] == '/' ? "" : paths->base, path, expect_absent);
    const char *name = rest + (*rest == '/');
    if (text_equal(root->name, ROOT_STANDARD))
        return file_state_standard(checker, name, paths->strip_bom);

    /* kcache's standard headers hide any header of the same name in the toolkit's folder, because a
     * Linux distribution may keep the toolkit's headers in the same folder as the host's. */
    const char *included = text_after(name, "cccl/") ? text_after(name, "cccl/") : name;
    if (text_equal(root->name, ROOT_TOOLKIT) && standard_header_find(included))
        return file_state_absent(checker);
    LIST_EACH (folder, &root->folders) {
        struct file_state *state = file_state_under(checker, *folder, rest, expect_absent);
        if (!state || state->kind != PATH_ABSENT)
            return state;
    }
    return file_state_absent(checker);
}

/* A stat hash asserts that the file with this stamp has this content. It cannot vouch for any other
 * pair, so a stat cache that is damaged, or belongs to another checkout, costs only a read. The
 * version byte invalidates stat hashes that lack it, which may cover files whose times cannot be
 * trusted. */
static uint64_t stat_hash_of(uint64_t stamp, struct hash content)
{
    const uint8_t version = 2;
    uint8_t parts[sizeof stamp + sizeof content + sizeof version];
    memcpy(parts, &stamp, sizeof stamp);
    memcpy(parts + sizeof stamp, &content, sizeof content);
    parts[sizeof parts - 1] = version;
    return hash_short_of(bytes_of(parts, sizeof parts));
}

/* Returns the file's fingerprint for verified_files.h. */
static uint64_t fingerprint_of(struct dependency_checker *checker, const struct file_state *state,
                               struct hash content, bool unmarked)
{
    if (checker->mount_device != state->device) {
        checker->mount_device = state->device;
        checker->mount_id = file_system_mount_id(state->path);
    }
    const uint64_t parts[] = {stat_hash_of(state->stamp, content), checker->mount_id, unmarked};
    return hash_short_of(bytes_of(parts, sizeof parts));
}

/* Reads a file, and updates its state to describe exactly the bytes that were read. */
static struct bytes file_state_read(struct dependency_checker *checker, struct file_state *state,
                                    struct arena *arena, bool unmarked, struct error *error)
{
    struct loaded_file file = {.content = bytes_of("", 0)};
    if (!state->path)
        file.content = state->text;
    else if (file_load(arena, state->path, LIMIT_FILE_BYTES, NULL, &file, error))
        file_state_describe(state, &file.status);
    else
        state->kind = error->status == STATUS_LIMIT ? PATH_ERROR : kind_of_errno(errno);

    if (unmarked)
        file.content = bytes_skip_bom(file.content);
    if (unmarked && state->kind == PATH_FILE && state->path &&
        !text_encoding_check(file.content, state->path, error))
        state->kind = PATH_ERROR;
    state->content = hash_of(file.content);
    state->hashed = true;
    state->unmarked = unmarked;
    state->settled = file.settled && file.has_real_times;
    if (state->kind == PATH_FILE && file.settled && !file.has_real_times)
        verified_files_add(fingerprint_of(checker, state, state->content, unmarked));
    return state->kind == PATH_FILE ? file.content : bytes_of("", 0);
}

static uint64_t file_state_stat_hash(const struct file_state *state)
{
    return state->settled && state->kind == PATH_FILE ? stat_hash_of(state->stamp, state->content)
                                                      : 0;
}

struct file_reply dependency_read(struct arena *arena, const struct path_map *paths,
                                  const char *path)
{
    struct dependency_checker checker = {0};
    struct file_reply file_reply = {0};
    struct error error;
    struct file_state *state = file_state_find(&checker, paths, path, false);
    error_set(&error, state ? STATUS_IO : STATUS_MEMORY, "cannot look at %s: %s",
              state && state->path ? state->path : path, error_describe(state ? errno : ENOMEM));
    if (state && state->kind == PATH_FILE)
        file_reply.content = file_state_read(&checker, state, arena, paths->strip_bom, &error);

    if (!state || state->kind == PATH_ERROR) {
        file_reply.failure = (struct failure){error.status, arena_text(arena, error.text), ""};
    } else {
        file_reply.kind = state->kind;
        file_reply.device = state->device;
        file_reply.inode = state->inode;
        file_reply.stat_hash = file_state_stat_hash(state);
    }
    dependency_checker_release(&checker);
    return file_reply;
}

/* Returns true if `stat` may stand in for the content. It may not for the user's own files. */
static bool stat_can_vouch(const struct path_map *paths, const struct dependency *dependency,
                           const char *real)
{
    if (paths->tool)
        return dependency->kind != PATH_FILE &&
               (dependency->kind != PATH_SYSTEM_FILE || path_is_installed(real) ||
                !path_is_link_input(real));
    bool installed = text_after(dependency->path, ROOT_TOOLKIT) || path_is_installed(real);
    LIST_EACH (folder, &paths->toolkit)
        installed = installed || (text_after(real, *folder) && real[strlen(*folder)] == '/');
    return installed;
}

/* This is the cheapest way to confirm a file. It fails on a byte-order mark that must be dropped.
 */
static bool file_state_confirm(struct file_state *state, struct hash content, bool unmarked)
{
    struct hash found;
    int fd = open(state->path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (fd < 0)
        return false;
    bool same = hash_of_file(fd, &found) && hash_equal(found, content);
    close(fd);
    if (same) {
        state->content = content;
        state->hashed = state->settled = true;
        state->unmarked = unmarked;
    }
    return same;
}

/* Returns what is at a dependency's path now. Unless `stat_hash` vouches for the file, this reads
 * the file and replaces `stat_hash`. */
static struct dependency dependency_observe(struct dependency_checker *checker,
                                            const struct path_map *paths, struct file_state *state,
                                            const struct dependency *then, uint64_t *stat_hash)
{
    bool unmarked = paths->strip_bom;
    struct dependency now = {.path = then->path, .kind = state->kind};
    if (state->kind != PATH_FILE)
        return now;
    if (then->kind >= PATH_SYSTEM_FILE)
        now.kind = then->kind;
    if (then->kind == PATH_PRESENT)
        return now;
    bool looks_unchanged =
        state->path &&
        (*stat_hash == stat_hash_of(state->stamp, then->content) ||
         (!*stat_hash &&
          verified_files_contain(fingerprint_of(checker, state, then->content, unmarked))));
    if (looks_unchanged &&
        (stat_can_vouch(paths, then, state->path) ||
         (*stat_hash && !state->hashed && file_state_confirm(state, then->content, unmarked)))) {
        now.content = then->content;
        return now;
    }
    if (then->kind == PATH_PROGRAM) {
        struct program_id id;
        if (!state->path || !program_id_read(state->path, paths->program_ids, &id))
            now.kind = PATH_UNREADABLE;
        else
            now.content = id.hash;
        *stat_hash = now.kind == PATH_PROGRAM && id.stamp ? stat_hash_of(id.stamp, id.hash) : 0;
        return now;
    }
    if (!state->hashed || state->unmarked != unmarked) {
        struct arena scratch = {0};
        struct error ignored;
        file_state_read(checker, state, &scratch, unmarked, &ignored);
        arena_release(&scratch);
    }
    *stat_hash = file_state_stat_hash(state);
    if (state->kind == PATH_FILE)
        now.content = state->content;
    else
        now.kind = state->kind;
    return now;
}

static int identity_order(const void *left, const void *right)
{
    const struct file_identity *a = left;
    const struct file_identity *b = right;
    if (a->device != b->device)
        return a->device < b->device ? -1 : 1;
    if (a->inode != b->inode)
        return a->inode < b->inode ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

/* gcc takes two headers for one file if they have the same content and the same time. */
static struct file_identity identity_of(const struct path_map *paths,
                                        const struct file_state *state, struct hash content,
                                        size_t index)
{
    return paths->tool ? (struct file_identity){hash_short_of(bytes_of(&content, sizeof content)),
                                                state->modified, index}
                       : (struct file_identity){state->device, state->inode, index};
}

/* `#pragma once` treats one file at two paths differently from two equal files. So the paths that
 * led to one file in the compile must lead to one file now, and no others may. */
static void identities_compare(struct arena *arena, const enum check *checks,
                               const struct manifest *manifest, struct file_identity *files,
                               size_t count, size_t max, struct differences *differences)
{
    const struct dependencies *all = &manifest->dependencies;
    qsort(files, count, sizeof *files, identity_order);
    for (size_t i = 0, first = 0; i < count && differences->count < max; i++) {
        if (files[i].device != files[first].device || files[i].inode != files[first].inode)
            first = i;
        const struct dependency *then = &all->items[files[i].index];
        struct dependency now = *then;
        now.same_as = first == i ? 0 : files[first].index + 1;
        bool unknowable = checks && then->same_as && then->same_as <= all->count &&
                          checks[then->same_as - 1] == CHECK_NEVER;
        if (now.same_as != then->same_as && !unknowable)
            LIST_PUSH(arena, differences, {then, now});
    }
}

static bool manifest_compare(struct dependency_checker *checker, struct arena *arena,
                             const struct path_map *paths, const struct manifest *manifest,
                             struct bytes stat_cache, size_t max, struct comparison *comparison)
{
    *comparison = (struct comparison){0};
    size_t count = manifest->dependencies.count;
    if (!count)
        return true;
    uint8_t *fresh = arena_new(arena, count, sizeof(uint64_t));
    struct file_identity *files = arena_new(arena, count, sizeof *files);
    enum check *checks = checks_choose(arena, paths, manifest);
    size_t file_count = 0;
    struct reader stat_hashes = reader_of(stat_cache);
    for (size_t i = 0; i < count && comparison->differences.count < max && !arena->failed; i++) {
        const struct dependency *then = &manifest->dependencies.items[i];
        uint64_t stat_hash = reader_number(&stat_hashes, sizeof stat_hash);
        struct dependency now = *then;
        struct file_state *state = NULL;
        if (checks[i] != CHECK_NEVER && then->kind == PATH_VALUE) {
            now.content = tool_value_hash(arena, paths, then->path);
        } else if (checks[i] != CHECK_NEVER) {
            state = file_state_find(checker, paths, then->path, then->kind == PATH_ABSENT);
            if (!state || checker->arena.failed)
                return false;
            now = dependency_observe(checker, paths, state, then, &stat_hash);
        }

        bool absent = state ? now.kind == PATH_ABSENT : hash_is_zero(now.content);
        if (absent && checks[i] == CHECK_IF_PRESENT)
            checks[i] = CHECK_NEVER;
        else if (!dependency_agrees(then, &now))
            LIST_PUSH(arena, &comparison->differences, {then, now});
        else if (state && (now.kind == PATH_FILE || now.kind == PATH_SYSTEM_FILE))
            files[file_count++] = identity_of(paths, state, now.content, i);
        number_put(fresh + i * sizeof stat_hash, stat_hash, sizeof stat_hash);
    }
    if (arena->failed)
        return false;

    identities_compare(arena, checks, manifest, files, file_count, 1, &comparison->differences);
    if (!bytes_equal(stat_cache, bytes_of(fresh, count * sizeof(uint64_t))))
        comparison->fresher_stat_cache = bytes_of(fresh, count * sizeof(uint64_t));
    return !arena->failed;
}

bool dependencies_compare(struct dependency_checker *checker, struct arena *arena,
                          const struct path_map *paths, const struct manifest *manifest,
                          struct bytes stat_cache, size_t max, struct comparison *comparison)
{
    const struct root *toolkit = manifest->dependencies.count < MANY_DEPENDENCIES
                                     ? NULL
                                     : path_map_find(paths, ROOT_TOOLKIT, &(const char *){0});
    if (toolkit && toolkit->folders.count) {
        checker->folder_fd = open(toolkit->folders.items[0], O_PATH | O_DIRECTORY | O_CLOEXEC);
        checker->folder = checker->folder_fd >= 0 ? toolkit->folders.items[0] : NULL;
    }
    bool compared = manifest_compare(checker, arena, paths, manifest, stat_cache, max, comparison);
    if (checker->folder)
        close(checker->folder_fd);
    checker->folder = NULL;
    return compared;
}

bool dependencies_record(struct arena *arena, const struct path_map *paths,
                         struct manifest *manifest, struct contents *files,
                         struct bytes *stat_cache)
{
    struct dependency_checker checker = {0};
    size_t count = manifest->dependencies.count;
    uint8_t *stat_hashes = arena_new(arena, count, sizeof(uint64_t));
    struct file_identity *identities = arena_new(arena, count, sizeof *identities);
    size_t file_count = 0;
    bool examined = !arena->failed;
    for (size_t i = 0; i < count && examined; i++) {
        struct dependency *dependency = &manifest->dependencies.items[i];
        if (dependency->kind == PATH_VALUE) {
            dependency->content = tool_value_hash(arena, paths, dependency->path);
            continue;
        }
        struct error ignored;
        struct file_state *state = file_state_find(&checker, paths, dependency->path, false);
        if (state && state->kind == PATH_FILE && dependency->kind == PATH_FILE)
            LIST_PUSH(arena, files, file_state_read(&checker, state, arena, false, &ignored));
        uint64_t stat_hash = 1; /* This value vouches for nothing. */
        if (state)
            *dependency = dependency_observe(&checker, paths, state, dependency, &stat_hash);
        examined = state && dependency->kind != PATH_ERROR;
        if (examined && (dependency->kind == PATH_FILE || dependency->kind == PATH_SYSTEM_FILE))
            identities[file_count++] = identity_of(paths, state, dependency->content, i);
        number_put(stat_hashes + i * sizeof stat_hash, stat_hash, sizeof stat_hash);
    }
    dependency_checker_release(&checker);

    struct differences links = {0};
    if (examined)
        identities_compare(arena, NULL, manifest, identities, file_count, SIZE_MAX, &links);
    LIST_EACH (link, &links)
        manifest->dependencies.items[link->then - manifest->dependencies.items] = link->now;
    *stat_cache = bytes_of(stat_hashes, count * sizeof(uint64_t));
    return examined && !arena->failed;
}

/* A stat hash that was 0 may be anything now. Any other stat hash must be unchanged, because it
 * also stands for the file's identity. */
static bool stat_hashes_match(struct bytes then, struct bytes fresher)
{
    struct reader before = reader_of(then);
    for (struct reader now = reader_of(fresher); reader_has_more(&now);) {
        uint64_t stat_hash = reader_number(&before, sizeof stat_hash);
        if (reader_number(&now, sizeof stat_hash) != stat_hash && stat_hash)
            return false;
    }
    return true;
}

struct file_reply dependencies_answer(struct arena *arena, const struct path_map *paths,
                                      const struct file_request *file_request)
{
    if (!file_request->manifest.size)
        return dependency_read(arena, paths, file_request->path);
    struct dependency_checker checker = {0};
    struct manifest manifest;
    struct comparison comparison;
    struct error ignored;
    bool unchanged =
        record_decode(arena, &manifest_schema, file_request->manifest, &manifest, &ignored) &&
        dependencies_compare(&checker, arena, paths, &manifest, file_request->stat_cache, 1,
                             &comparison) &&
        !comparison.differences.count &&
        stat_hashes_match(file_request->stat_cache, comparison.fresher_stat_cache);
    dependency_checker_release(&checker);
    return (struct file_reply){.unchanged = unchanged};
}
