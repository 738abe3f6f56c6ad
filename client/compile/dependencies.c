#include "client/compile/dependencies.h"

#include "client/compile/std_headers.h"
#include "client/compile/verified_files.h"
#include "lib/base/file.h"
#include "lib/base/file_system.h"
#include "lib/base/reader.h"
#include "proto/limits.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>

#define HASH_NONFATAL_OOM 1
#define HASH_FUNCTION(key, size, hash) ((hash) = (unsigned)hash_short_of(bytes_of(key, size)))
#include <uthash.h>

/* A path that could not be looked at. It agrees with no manifest, and fails a compile. */
#define PATH_TROUBLE 255

/* What is at one real path, in one of our standard headers, or in a recording. */
struct sight {
    const char *path;
    struct bytes text; /* If it is on no disk. */
    uint64_t kind;
    uint64_t device, inode, stamp;

    /* Once it has been read, with or without its byte-order mark. */
    bool hashed, unmarked, settled;
    struct hash content;
    UT_hash_handle hh;
};

struct file_identity {
    uint64_t device, inode;
    size_t index;
};

void survey_release(struct survey *survey)
{
    HASH_CLEAR(hh, survey->sights);
    arena_release(&survey->arena);
}

static uint64_t kind_of_errno(int number)
{
    if (number == ENOENT || number == ENOTDIR || number == ELOOP || number == ENAMETOOLONG)
        return PATH_ABSENT;
    return number == EACCES || number == EPERM ? PATH_UNREADABLE : PATH_TROUBLE;
}

static void sight_describe(struct sight *sight, const struct stat *status)
{
    sight->kind = S_ISREG(status->st_mode)   ? PATH_FILE
                  : S_ISDIR(status->st_mode) ? PATH_FOLDER
                                             : PATH_UNREADABLE; /* Never open a pipe or a device. */
    sight->device = status->st_dev;
    sight->inode = status->st_ino;
    sight->stamp = disk_stamp(status);
}

static struct sight *sight_known(struct survey *survey, const char *path, size_t length)
{
    struct sight *sight;
    HASH_FIND(hh, survey->sights, path, length, sight);
    return sight;
}

static struct sight *sight_stat(struct survey *survey, const char *path, size_t length)
{
    struct sight *sight = sight_known(survey, path, length);
    if (sight || !(sight = arena_new(&survey->arena, 1, sizeof *sight)))
        return sight;
    sight->path = (const char *)arena_copy(&survey->arena, bytes_of(path, length)).data;

    struct stat status;
    if (stat(sight->path, &status) == 0)
        sight_describe(sight, &status);
    else
        sight->kind = kind_of_errno(errno);
    if (!survey->arena.failed)
        HASH_ADD_KEYPTR(hh, survey->sights, sight->path, length, sight);
    return survey->arena.failed ? NULL : sight;
}

/* Most paths that a compile misses lie under a few missing folders, and one look settles them all.
 * `known` is how much of the path is a root, and not worth a look. */
static struct sight *sight_at(struct survey *survey, const char *path, size_t known,
                              bool expect_absent)
{
    const char *slash = expect_absent && path[known] ? strchr(path + known + 1, '/') : NULL;
    for (; slash; slash = strchr(slash + 1, '/')) {
        struct sight *folder = sight_stat(survey, path, (size_t)(slash - path));
        if (!folder || folder->kind == PATH_ABSENT)
            return folder;
    }
    return sight_stat(survey, path, strlen(path));
}

static struct sight *sight_under(struct survey *survey, const char *folder, const char *rest,
                                 bool expect_absent)
{
    char path[PATH_MAX];
    size_t known = strlen(folder);
    size_t more = strlen(rest);
    if (known + more >= sizeof path) /* No file has such a name. */
        return arena_new(&survey->arena, 1, sizeof(struct sight));
    memcpy(mempcpy(path, folder, known), rest, more + 1);
    return sight_at(survey, path, known, expect_absent);
}

static struct sight *sight_standard(struct survey *survey, const char *name)
{
    struct sight *sight = arena_new(&survey->arena, 1, sizeof *sight);
    const struct standard_header *standard = name ? standard_header_find(name) : NULL;
    if (sight && standard) {
        sight->kind = PATH_FILE;
        sight->text = bytes_of(standard->text, standard->size);
        sight->device = UINT64_MAX;
        sight->inode = (uint64_t)(standard - standard_headers);
    }
    return sight;
}

/* A path that was not recorded is absent. The new entry says so, and so cannot be stale. */
static struct sight *sight_recorded(struct survey *survey, const struct recording *recording,
                                    const char *path)
{
    const struct dependencies *all = &recording->parts.manifest.dependencies;
    const struct contents *headers = &recording->parcel->headers;
    struct sight *sight = arena_new(&survey->arena, 1, sizeof *sight);
    for (size_t i = 0, files = 0; sight && i < all->count;
         files += all->items[i++].kind == PATH_FILE) {
        const struct dependency *dependency = &all->items[i];
        if (!text_equal(dependency->path, path) ||
            (dependency->kind == PATH_FILE && files >= headers->count))
            continue;
        sight->kind = dependency->kind;
        sight->text = dependency->kind == PATH_FILE ? headers->items[files] : bytes_of("", 0);
        sight->device = UINT64_MAX - 1;
        sight->inode = dependency->same_as ? dependency->same_as - 1 : i;
        break;
    }
    return sight;
}

/* What the compiler's `path` stands for. NULL if memory ran out. */
static struct sight *sight_find(struct survey *survey, const struct roots *roots, const char *path,
                                bool expect_absent)
{
    const char *rest = path;
    const struct root *root = roots_find(roots, path, &rest);
    if (!root && roots->recording)
        return sight_recorded(survey, roots->recording, path);
    if (!root)
        return sight_under(survey, path[0] == '/' ? "" : roots->base, path, expect_absent);
    const char *name = rest + (*rest == '/');
    if (text_equal(root->name, ROOT_STANDARD))
        return sight_standard(survey, name);

    /* Ours win over any of the same name here: a distribution keeps the toolkit's headers among
     * the host's. */
    const char *included = text_after(name, "cccl/") ? text_after(name, "cccl/") : name;
    if (text_equal(root->name, ROOT_TOOLKIT) && standard_header_find(included))
        return sight_standard(survey, NULL);
    LIST_EACH (folder, &root->folders) {
        struct sight *sight = sight_under(survey, *folder, rest, expect_absent);
        if (!sight || sight->kind != PATH_ABSENT)
            return sight;
    }
    return sight_standard(survey, NULL);
}

/* Says: the file with this stamp has this content. It cannot vouch for any other pair, so a memo
 * that is damaged, or belongs to another checkout, only costs a read. Release 1 left out the
 * version, and also signed files whose times cannot be trusted. */
static uint64_t signature_of(uint64_t stamp, struct hash content)
{
    const uint8_t version = 2;
    uint8_t parts[sizeof stamp + sizeof content + sizeof version];
    memcpy(parts, &stamp, sizeof stamp);
    memcpy(parts + sizeof stamp, &content, sizeof content);
    parts[sizeof parts - 1] = version;
    return hash_short_of(bytes_of(parts, sizeof parts));
}

/* For verified_files. */
static uint64_t fingerprint_of(struct survey *survey, const struct sight *sight,
                               struct hash content, bool unmarked)
{
    if (survey->mount_device != sight->device) {
        survey->mount_device = sight->device;
        survey->mount_id = file_system_mount_id(sight->path);
    }
    const uint64_t parts[] = {signature_of(sight->stamp, content), survey->mount_id, unmarked};
    return hash_short_of(bytes_of(parts, sizeof parts));
}

/* Reads a file, and brings its sight up to date with the very bytes that were read. */
static struct bytes sight_read(struct survey *survey, struct sight *sight, struct arena *arena,
                               bool unmarked, struct error *error)
{
    struct disk_file file = {.content = bytes_of("", 0)};
    if (!sight->path)
        file.content = sight->text;
    else if (disk_read(arena, sight->path, LIMIT_FILE_BYTES, NULL, &file, error))
        sight_describe(sight, &file.status);
    else
        sight->kind = error->status == STATUS_LIMIT ? PATH_TROUBLE : kind_of_errno(errno);

    if (unmarked)
        file.content = bytes_unmarked(file.content);
    if (unmarked && sight->kind == PATH_FILE && sight->path &&
        !text_encoding_check(file.content, sight->path, error))
        sight->kind = PATH_TROUBLE;
    sight->content = hash_of(file.content);
    sight->hashed = true;
    sight->unmarked = unmarked;
    sight->settled = file.settled && file.has_real_times;
    if (sight->kind == PATH_FILE && file.settled && !file.has_real_times)
        verified_files_add(fingerprint_of(survey, sight, sight->content, unmarked));
    return sight->kind == PATH_FILE ? file.content : bytes_of("", 0);
}

static uint64_t sight_signature(const struct sight *sight)
{
    return sight->settled && sight->kind == PATH_FILE ? signature_of(sight->stamp, sight->content)
                                                      : 0;
}

struct supply survey_supply(struct arena *arena, const struct roots *roots, const char *path)
{
    struct survey survey = {0};
    struct supply supply = {0};
    struct error error;
    struct sight *sight = sight_find(&survey, roots, path, false);
    error_set(&error, sight ? STATUS_IO : STATUS_MEMORY, "cannot look at %s: %s",
              sight && sight->path ? sight->path : path, error_describe(sight ? errno : ENOMEM));
    if (sight && sight->kind == PATH_FILE)
        supply.content = sight_read(&survey, sight, arena, roots->drop_marks, &error);

    if (!sight || sight->kind == PATH_TROUBLE) {
        supply.failure = (struct failure){error.status, arena_text(arena, error.text), ""};
    } else {
        supply.kind = sight->kind;
        supply.device = sight->device;
        supply.inode = sight->inode;
        supply.signature = sight_signature(sight);
    }
    survey_release(&survey);
    return supply;
}

/* What is at a dependency's path now. Reads the file unless `signature` vouches for it, and then
 * replaces the signature. */
static struct dependency sight_judge(struct survey *survey, const struct roots *roots,
                                     struct sight *sight, const struct dependency *then,
                                     uint64_t *signature)
{
    bool unmarked = roots->drop_marks;
    struct dependency now = {.path = then->path, .kind = sight->kind};
    if (sight->kind != PATH_FILE)
        return now;
    if (sight->path && !roots->checks_content &&
        (*signature == signature_of(sight->stamp, then->content) ||
         (!*signature &&
          verified_files_contain(fingerprint_of(survey, sight, then->content, unmarked))))) {
        now.content = then->content;
        return now;
    }
    if (!sight->hashed || sight->unmarked != unmarked) {
        struct arena scratch = {0};
        struct error ignored;
        sight_read(survey, sight, &scratch, unmarked, &ignored);
        arena_release(&scratch);
    }
    *signature = sight_signature(sight);
    now.kind = sight->kind;
    if (now.kind == PATH_FILE)
        now.content = sight->content;
    return now;
}

/* With no toolkit here, its headers cannot be checked, and could not be different. */
static bool is_taken_on_trust(const struct roots *roots, const char *path)
{
    const char *rest;
    const struct root *root = roots_find(roots, path, &rest);
    return root && (!root->folders.count || roots->trusts_toolkit) &&
           text_equal(root->name, ROOT_TOOLKIT);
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

/* `#pragma once` can tell one file at two paths from two equal files, so the same paths must be one
 * file as were then. */
static void identities_compare(struct arena *arena, const struct roots *roots,
                               const struct manifest *manifest, struct file_identity *files,
                               size_t count, struct differences *differences)
{
    const struct dependencies *all = &manifest->dependencies;
    qsort(files, count, sizeof *files, identity_order);
    for (size_t i = 0, first = 0; i < count && !differences->count; i++) {
        if (files[i].device != files[first].device || files[i].inode != files[first].inode)
            first = i;
        const struct dependency *then = &all->items[files[i].index];
        struct dependency now = *then;
        now.same_as = first == i ? 0 : files[first].index + 1;
        bool unknowable = then->same_as && then->same_as <= all->count &&
                          is_taken_on_trust(roots, all->items[then->same_as - 1].path);
        if (now.same_as != then->same_as && !unknowable)
            LIST_PUSH(arena, differences, {then, now});
    }
}

bool survey_compare(struct survey *survey, struct arena *arena, const struct roots *roots,
                    const struct manifest *manifest, struct bytes memo, size_t most,
                    struct comparison *comparison)
{
    *comparison = (struct comparison){0};
    size_t count = manifest->dependencies.count;
    if (!count)
        return true;
    uint8_t *fresh = arena_new(arena, count, sizeof(uint64_t));
    struct file_identity *files = arena_new(arena, count, sizeof *files);
    size_t file_count = 0;

    struct reader signatures = reader_of(memo);
    for (size_t i = 0; i < count && comparison->differences.count < most && !arena->failed; i++) {
        const struct dependency *then = &manifest->dependencies.items[i];
        uint64_t signature = reader_number(&signatures, sizeof signature);
        if (!is_taken_on_trust(roots, then->path)) {
            struct sight *sight = sight_find(survey, roots, then->path, then->kind == PATH_ABSENT);
            if (!sight || survey->arena.failed)
                return false;
            struct dependency now = sight_judge(survey, roots, sight, then, &signature);
            if (!dependency_agrees(then, &now))
                LIST_PUSH(arena, &comparison->differences, {then, now});
            else if (now.kind == PATH_FILE)
                files[file_count++] = (struct file_identity){sight->device, sight->inode, i};
        }
        number_put(fresh + i * sizeof signature, signature, sizeof signature);
    }
    if (arena->failed)
        return false;

    identities_compare(arena, roots, manifest, files, file_count, &comparison->differences);
    if (!bytes_equal(memo, bytes_of(fresh, count * sizeof(uint64_t))))
        comparison->fresher_memo = bytes_of(fresh, count * sizeof(uint64_t));
    return !arena->failed;
}

/* A signature that was 0 may be anything now. One that was not must be the same, since it stands
 * for the file's identity too. */
static bool signatures_hold(struct bytes then, struct bytes fresher)
{
    struct reader before = reader_of(then);
    for (struct reader now = reader_of(fresher); reader_has_more(&now);) {
        uint64_t signature = reader_number(&before, sizeof signature);
        if (reader_number(&now, sizeof signature) != signature && signature)
            return false;
    }
    return true;
}

struct supply survey_answer(struct arena *arena, const struct roots *roots, const struct ask *ask)
{
    if (!ask->manifest.size)
        return survey_supply(arena, roots, ask->path);
    struct survey survey = {0};
    struct manifest manifest;
    struct comparison comparison;
    struct error ignored;
    bool unchanged = record_decode(arena, &manifest_schema, ask->manifest, &manifest, &ignored) &&
                     survey_compare(&survey, arena, roots, &manifest, ask->memo, 1, &comparison) &&
                     !comparison.differences.count &&
                     signatures_hold(ask->memo, comparison.fresher_memo);
    survey_release(&survey);
    return (struct supply){.unchanged = unchanged};
}

/* The file that the search went on to find, after it missed at `missed`. */
static const struct dependency *shadowed_find(const struct manifest *manifest,
                                              const struct dependency *missed)
{
    const struct dependencies *all = &manifest->dependencies;
    const char *name = text_base_name(missed->path);
    for (const struct dependency *each = missed; each < all->items + all->count; each++)
        if (each->kind == PATH_FILE && text_equal(text_base_name(each->path), name))
            return each;
    for (const struct dependency *each = missed; each-- > all->items;)
        if (each->kind == PATH_FILE && text_equal(text_base_name(each->path), name))
            return each;
    return NULL;
}

struct pair difference_explain(struct arena *arena, const struct roots *roots,
                               const struct manifest *manifest, const struct difference *difference)
{
    const struct dependency *then = difference->then;
    const struct dependency *now = &difference->now;
    const char *path = roots_show(arena, roots, then->path);
    if (then->kind != PATH_FILE && now->kind == PATH_FILE) {
        const struct dependency *shadowed = shadowed_find(manifest, then);
        if (shadowed)
            return (struct pair){"shadow", arena_format(arena, "the new file %s shadows %s", path,
                                                        roots_show(arena, roots, shadowed->path))};
    }

    const char *what = "is no longer a file that can be read";
    if (now->kind == PATH_ABSENT)
        what = "is gone";
    else if (then->kind != PATH_FILE)
        what = "is new, where the compile looked and found no file";
    else if (now->kind == PATH_FILE && !hash_equal(now->content, then->content))
        what = "changed";
    else if (now->kind == PATH_FILE)
        what = then->same_as ? "was a link to another header, and is now a copy"
                             : "was a copy of another header, and is now a link to it";
    return (struct pair){"header", arena_format(arena, "%s %s", path, what)};
}
