#include "daemon/store/mirror.h"

#include "daemon/store/entries.h"
#include "daemon/store/labels.h"
#include "daemon/store/sql.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/reader.h"
#include "proto/limits.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* A file starts with this, and a packed entry follows. If the key is zero, the label or the entry
 * was removed, and nothing follows. */
struct head {
    struct hash key;
};

/* A label of the store, or an added entry, whose `label` is then NULL. */
struct item {
    const char *label, *arch, *path;
    struct head head;
};
struct items LIST_OF(struct item);

static bool is_mirrored(const struct store *store, uid_t owner)
{
    return store->options.mirror && owner == geteuid();
}

static bool mirror_fail(const char *path, struct error *error)
{
    return FAIL(error, STATUS_IO,
                "cannot use %s, which holds labels and added entries for every host: %s", path,
                error_describe(errno));
}

static const char *label_folder(struct store *store, struct arena *arena, const char *label)
{
    return arena_format(arena, "%s/label-%s", store->options.mirror,
                        hash_format(hash_of(bytes_of_text(label))).text);
}

/* Each row has a key, a label or NULL, and an architecture. */
static struct items items_read(struct store *store, struct arena *arena, sqlite3_stmt *row)
{
    struct items items = {0};
    while (sql_row(store, row)) {
        struct item item = {.arch = column_text(arena, row, 2), .head.key = column_hash(row, 0)};
        item.label = column_bytes(row, 1).size ? column_text(arena, row, 1) : NULL;
        item.path = item.label
                        ? arena_format(arena, "%s/%s", label_folder(store, arena, item.label),
                                       hash_format(hash_of(bytes_of_text(item.arch))).text)
                        : arena_format(arena, "%s/added/%s", store->options.mirror,
                                       hash_format(item.head.key).text);
        LIST_PUSH(arena, &items, item);
    }
    return items;
}

#define LABELS(condition)                                                                          \
    "SELECT key, labels.name, labels.arch FROM labels JOIN entries ON id = entry WHERE " condition
#define ADDED(condition) "SELECT key, NULL, arch FROM entries WHERE " IS_ADDED " AND " condition

static struct items items_of_entry(struct store *store, struct arena *arena, struct hash key)
{
    return items_read(store, arena,
                      QUERY(store,
                            LABELS("entries.owner = ?1 AND key = ?2") " UNION ALL " ADDED(
                                "owner = ?1 AND key = ?2"),
                            NUMBER(geteuid()), HASH(key)));
}

/* An empty label gives every item. */
static struct items items_of_label(struct store *store, struct arena *arena, const char *label)
{
    return items_read(store, arena,
                      *label ? QUERY(store, LABELS("labels.owner = ? AND labels.name = ?"),
                                     NUMBER(geteuid()), TEXT(label))
                             : QUERY(store,
                                     LABELS("labels.owner = ?1") " UNION ALL " ADDED("owner = ?1"),
                                     NUMBER(geteuid())));
}

/* Fails with errno set. */
static bool head_read(const char *path, struct head *head)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool whole = read(fd, head, sizeof *head) == sizeof *head;
    close(fd);
    errno = EIO;
    return whole;
}

static bool file_write(const char *path, struct arena *arena, struct bytes content,
                       struct error *error)
{
    const char *folder = path_folder(arena, path);
    return (folders_make(folder, 0700) && file_replace_synced(path, content, 0600) &&
            file_sync_name(folder)) ||
           mirror_fail(path, error);
}

static bool item_write(struct store *store, struct item *item, struct error *error)
{
    struct arena arena = {0};
    struct packed_entry packed;
    struct head head;
    if (head_read(item->path, &head) && memcmp(&head, &item->head, sizeof head) == 0)
        return true;

    bool written =
        entry_pack(store, &arena, geteuid(), &(struct pack){item->head.key}, &packed, error);
    if (written) {
        struct buffer content = {0};
        packed.labels = (struct texts){&item->label, item->label != NULL, 0};
        packed.tags = (struct texts){0};
        struct bytes record = record_encode(&arena, &packed_entry_schema, &packed);
        buffer_append(&content, &item->head, sizeof item->head);
        buffer_append(&content, record.data, record.size);
        store_allow_for(store, record.size);
        written = file_write(item->path, &arena, buffer_bytes(&content), error);
        buffer_release(&content);
    }
    arena_release(&arena);
    return written;
}

bool mirror_write(struct store *store, uid_t owner, const struct packed_entry *marks,
                  struct error *error)
{
    if (!is_mirrored(store, owner))
        return true;
    struct arena arena = {0};
    struct items items = items_of_entry(store, &arena, marks->key);
    bool written = sql_end(store, error);
    LIST_EACH (item, &items)
        if (written && (!item->label || texts_contain(&marks->labels, item->label)))
            written = item_write(store, item, error);
    arena_release(&arena);
    return written;
}

/* `arch` may be NULL, for every item. */
static bool items_mark_removed(struct store *store, struct arena *arena, struct items items,
                               const char *arch, struct error *error)
{
    static const struct head removed;
    bool marked = sql_end(store, error);
    LIST_EACH (item, &items) {
        store_allow_for(store, 0);
        if (marked && (!arch || text_equal(arch, item->arch)))
            marked = file_write(item->path, arena, bytes_of(&removed, sizeof removed), error);
    }
    return marked;
}

bool mirror_remove(struct store *store, uid_t owner, const struct removal *removal,
                   struct error *error)
{
    if (!is_mirrored(store, owner))
        return true;
    struct arena arena = {0};
    bool marked = (!removal->all && !*removal->label) ||
                  items_mark_removed(store, &arena, items_of_label(store, &arena, removal->label),
                                     removal->all ? NULL : removal->arch, error);
    LIST_EACH (key, &removal->keys)
        marked = marked && items_mark_removed(store, &arena, items_of_entry(store, &arena, *key),
                                              NULL, error);
    arena_release(&arena);
    return marked;
}

/* Puts the file's entry in the store, with its label. */
static bool file_take(struct store *store, const char *path, struct error *error)
{
    struct arena arena = {0};
    struct loaded_file file;
    struct packed_entry packed;
    struct unpacked_entry parts;
    bool added;
    store_allow_for(store, 0);
    bool taken = file_load(&arena, path, LIMIT_FRAME_BYTES, NULL, &file, error);
    if (taken && file.content.size != sizeof(struct head)) {
        struct reader reader = reader_of(file.content);
        reader_take(&reader, sizeof(struct head));
        taken = ((record_decode(&arena, &packed_entry_schema, reader.rest, &packed, error) &&
                  packed_entry_unpack(&arena, &packed, &parts, error)) ||
                 FAIL(error, STATUS_IO,
                      "%s is damaged: delete it, and a host that has its entry writes it again",
                      path)) &&
                entry_put(store, geteuid(), &packed, bytes_of("", 0), &added, error);
    }
    arena_release(&arena);
    return taken;
}

/* An item that the mirror has never had goes there, as do those that an earlier release stored. */
static bool item_update(struct store *store, struct item *item, struct error *error)
{
    struct head head;
    store_allow_for(store, 0);
    if (!head_read(item->path, &head))
        return errno == ENOENT ? item_write(store, item, error) : mirror_fail(item->path, error);
    if (hash_is_zero(head.key))
        return entries_remove(store, geteuid(),
                              &(struct removal){{&item->head.key, !item->label, 0},
                                                .label = item->label,
                                                .arch = item->arch},
                              error);
    return memcmp(&head, &item->head, sizeof head) == 0 || file_take(store, item->path, error);
}

/* Adds the path of each file or folder in `folder`, which need not exist. */
static bool folder_list(struct arena *arena, const char *folder, struct texts *paths,
                        struct error *error)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return errno == ENOENT || mirror_fail(folder, error);
    for (const struct dirent *each; (each = readdir(listing));)
        if (each->d_name[0] != '.')
            LIST_PUSH(arena, paths, arena_format(arena, "%s/%s", folder, each->d_name));
    closedir(listing);
    return true;
}

static bool files_list(struct store *store, struct arena *arena, const char *label,
                       struct texts *files, struct error *error)
{
    /* Opening a folder makes NFS forget that it has lately found a name in it absent. */
    struct stat status;
    int fd = open(store->options.mirror, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT || mirror_fail(store->options.mirror, error);
    bool is_ours = fstat(fd, &status) == 0 && status.st_uid == geteuid();
    close(fd);
    if (!is_ours)
        return FAIL(error, STATUS_IO, "%s is another user's; set KCACHE_DIR to your own folder",
                    store->options.mirror);

    struct texts folders = {0};
    if (*label)
        LIST_PUSH(arena, &folders, label_folder(store, arena, label));
    bool listed = *label || folder_list(arena, store->options.mirror, &folders, error);
    LIST_EACH (folder, &folders)
        listed = listed && folder_list(arena, *folder, files, error);
    return listed;
}

bool store_mirror_read(struct store *store, uid_t owner, const char *label, struct error *error)
{
    if (!is_mirrored(store, owner))
        return true;
    struct arena arena = {0};
    struct texts files = {0};
    struct table known = {0};
    struct items items = items_of_label(store, &arena, label);
    bool read = sql_end(store, error) && files_list(store, &arena, label, &files, error);
    LIST_EACH (item, &items) {
        read = read && item_update(store, item, error);
        table_add(&known, arena_new(&arena, 1, sizeof(struct table_link)),
                  bytes_of_text(item->path), item);
    }
    LIST_EACH (path, &files)
        read = read && (table_find(&known, bytes_of_text(*path)) || file_take(store, *path, error));
    table_clear(&known);
    arena_release(&arena);
    return read;
}
