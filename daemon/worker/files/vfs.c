#include "daemon/worker/files/vfs.h"

#include "daemon/worker/files/toolkit_integers.h"
#include "lib/base/path.h"
#include "lib/base/reader.h"
#include "lib/cuda/source_text.h"
#include "proto/limits.h"

struct identity {
    uint64_t device, inode;
};

struct vfs_entry {
    struct file_reply file_reply;
    struct identity identity;
    size_t index; /* The position in the manifest. */
    bool opened;
    struct table_link by_path, by_identity, by_spelling;
};

static const struct file_reply absent = {.kind = PATH_ABSENT};
static const struct file_reply virtual_folder = {.kind = PATH_FOLDER};

void vfs_release(struct vfs *vfs)
{
    table_clear(&vfs->by_path);
    table_clear(&vfs->by_identity);
    table_clear(&vfs->by_spelling);
    buffer_release(&vfs->stat_cache);
}

const char *vfs_folder(const struct vfs *vfs)
{
    return text_is_empty(vfs->request->folder) ? VFS_FOLDER : vfs->request->folder;
}

static bool has_fixed_names(const struct request *request)
{
    return request->rewrite && text_is_empty(request->folder);
}

const char *vfs_program(const struct vfs *vfs)
{
    const struct request *request = vfs->request;
    return has_fixed_names(request) ? arena_format(vfs->arena, "./%s", request->name)
                                    : request->name;
}

const char *vfs_program_path(const struct vfs *vfs)
{
    return *vfs->request->name ? vfs->request->name : DEFAULT_PROGRAM_NAME;
}

static bool narrows_integers(const struct vfs *vfs, const char *path)
{
    return vfs->request->rewrite && !vfs->keeps_integers && header_declares_integers(path);
}

bool vfs_covers(const struct vfs *vfs, const char *path)
{
    return !vfs->real_disk || text_after(path, ROOT_PREFIX) || narrows_integers(vfs, path);
}

void vfs_refuse(struct vfs *vfs, const char *call, const char *path)
{
    if (!vfs->error.status)
        error_set(&vfs->error, STATUS_UNTRACKED, "the compiler called %s on %s", call, path);
}

const char *padding_remove(struct arena *arena, const char *text)
{
    static const char padded[] = ">" PADDING;
    if (!strstr(text, padded))
        return text;
    struct buffer result = {0};
    for (const char *found; (found = strstr(text, padded)); text = found + strlen(padded))
        buffer_append(&result, text, (size_t)(found - text) + 1);
    buffer_append_text(&result, text);
    return buffer_finish_text(&result, arena);
}

/* Returns true if `path` names a text that NVRTC already has in memory. NVRTC looks for such a text
 * on disk only to get its date. A rewritten request without debug information does not depend on
 * that date. */
static bool is_in_memory_name(const struct vfs *vfs, const char *path)
{
    const struct request *request = vfs->request;
    if (text_equal(path, "__nv_nvrtc_builtin_header.h") || text_equal(path, "__nv_name_map"))
        return true;
    if (!has_fixed_names(request))
        return false;
    LIST_EACH (header, &request->headers)
        if (text_equal(header->name, path))
            return true;
    return text_equal(path, request->name);
}

static void file_reply_fetch(struct vfs *vfs, const char *path, struct file_reply *file_reply)
{
    *file_reply = *client_files_get(vfs->files, path);
    vfs->input_bytes += file_reply->content.size;
    if (file_reply->failure.status)
        failure_raise(&file_reply->failure, &vfs->error);
    else if (file_reply->kind == PATH_FILE && vfs->inputs.count == LIMIT_HEADERS)
        error_set(&vfs->error, STATUS_LIMIT, "one compile may read at most %zu headers",
                  LIMIT_HEADERS);
    else if (vfs->input_bytes > LIMIT_HEADERS_BYTES)
        error_set(&vfs->error, STATUS_LIMIT, "one compile may read at most %zu MiB of headers",
                  LIMIT_HEADERS_BYTES / MIB);
    else if (vfs->manifest.dependencies.count == LIMIT_PATHS)
        error_set(&vfs->error, STATUS_LIMIT, "one compile may look at at most %zu paths",
                  LIMIT_PATHS);
}

static void spelling_record(struct vfs *vfs, struct vfs_entry *entry, const char *path)
{
    const char *spelling = path_normalize(vfs->arena, path);
    struct vfs_entry *other = table_find(&vfs->by_spelling, bytes_of_text(spelling));
    if (!other)
        table_add(&vfs->by_spelling, &entry->by_spelling, bytes_of_text(spelling), entry);
    else if (memcmp(&other->identity, &entry->identity, sizeof other->identity) != 0)
        vfs->needs_padding = true;
}

static void file_record(struct vfs *vfs, struct vfs_entry *entry, struct dependency *dependency)
{
    dependency->content = hash_of(entry->file_reply.content);
    LIST_PUSH(vfs->arena, &vfs->inputs, entry->file_reply.content);

    struct vfs_entry *same;
    entry->identity = (struct identity){entry->file_reply.device, entry->file_reply.inode};
    same = table_find(&vfs->by_identity, KEY_OF(entry->identity));
    if (same)
        dependency->same_as = same->index + 1;
    else
        table_add(&vfs->by_identity, &entry->by_identity, KEY_OF(entry->identity), entry);

    if (text_after(dependency->path, ROOT_PREFIX))
        spelling_record(vfs, entry, dependency->path);
}

static struct vfs_entry *vfs_entry_add(struct vfs *vfs, const char *path)
{
    struct vfs_entry *entry = arena_new(vfs->arena, 1, sizeof *entry);
    file_reply_fetch(vfs, path, &entry->file_reply);
    if (vfs->error.status)
        return NULL;

    struct dependency dependency = {arena_text(vfs->arena, path), entry->file_reply.kind, {{0}}, 0};
    entry->index = vfs->manifest.dependencies.count;
    if (dependency.kind == PATH_FILE)
        file_record(vfs, entry, &dependency);
    LIST_PUSH(vfs->arena, &vfs->manifest.dependencies, dependency);
    table_add(&vfs->by_path, &entry->by_path, bytes_of_text(dependency.path), entry);

    uint8_t stat_hash[sizeof(uint64_t)];
    number_put(stat_hash, entry->file_reply.stat_hash, sizeof stat_hash);
    buffer_append(&vfs->stat_cache, stat_hash, sizeof stat_hash);
    return entry;
}

void vfs_record(struct vfs *vfs, const char *path)
{
    struct vfs_entry *entry = table_find(&vfs->by_path, bytes_of_text(path));
    if (!entry)
        vfs_entry_add(vfs, path);
}

/* Newer NVRTC releases put the working folder before a relative path. This function removes that
 * folder, and also the "./" that vfs_program adds. */
static const char *path_relative(const struct vfs *vfs, const char *path)
{
    const char *folder = vfs_folder(vfs);
    const char *rest = text_after(path, folder);
    bool within = rest && (*rest == '/' || text_ends_with(folder, "/"));
    path = within ? rest + strspn(rest, "/") : path;
    return has_fixed_names(vfs->request) && text_after(path, "./") ? path + strlen("./") : path;
}

const struct file_reply *vfs_lookup(struct vfs *vfs, const char *path, bool opening)
{
    const char *program = vfs_program_path(vfs);
    const char *relative = path_relative(vfs, path);
    vfs->saw_program |= text_equal(path, program) || text_equal(relative, program);
    if (vfs->error.status)
        return &absent;
    if (text_is_empty(vfs->request->folder))
        path = relative;
    if (text_after(path, VFS_FOLDER_ROOT)) {
        if (opening)
            vfs_refuse(vfs, "fopen", "a path made from the working folder");
        return &virtual_folder;
    }

    path = padding_remove(vfs->arena, path);
    struct vfs_entry *entry = table_find(&vfs->by_path, bytes_of_text(path));
    if (!entry && (opening || !is_in_memory_name(vfs, relative)))
        entry = vfs_entry_add(vfs, path);
    if (!entry)
        return &absent;
    entry->opened |= opening;
    if (!opening || entry->file_reply.kind != PATH_FILE)
        return &entry->file_reply;

    struct file_reply *shown = arena_new(vfs->arena, 1, sizeof *shown);
    *shown = entry->file_reply;
    if (narrows_integers(vfs, path)) {
        shown->content = header_narrow_integers(vfs->arena, shown->content);
        vfs->has_narrowed = true;
    }
    if (vfs->hides_clock)
        shown->content = source_hide_clock(vfs->arena, shown->content);
    return shown;
}

bool vfs_reopened_link(const struct vfs *vfs, size_t recalled)
{
    const struct dependencies *all = &vfs->manifest.dependencies;
    bool *linked = arena_new(vfs->arena, all->count, sizeof *linked);
    LIST_EACH (dependency, all)
        if (dependency_is_link(vfs->arena, &vfs->manifest, dependency))
            linked[dependency->same_as - 1] = true;

    LIST_EACH (listed, &vfs->manifest.dependencies) {
        const struct vfs_entry *each = table_find(&vfs->by_path, bytes_of_text(listed->path));
        size_t same_as = all->items[each->index].same_as;
        size_t first = same_as ? same_as - 1 : each->index;
        if (each->opened && first < recalled && linked[first])
            return true;
    }
    return false;
}
