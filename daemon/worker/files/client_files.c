#include "daemon/worker/files/client_files.h"

#include <stdlib.h>

/* A compile that has looked at this many paths is likely to look at many more. */
#define GUESS_AFTER_PATHS 32

struct known {
    struct snapshot_entry entry;
    struct table_link link;
};

void client_files_release(struct client_files *files)
{
    table_clear(&files->known);
}

static struct file_reply file_request_send(struct client_files *files,
                                           const struct file_request *file_request)
{
    struct frame frame;
    struct file_reply file_reply;
    struct error error;
    channel_send(files->daemon, MESSAGE_FILE_REQUEST, 0, file_request);
    if (!channel_await(files->daemon, &frame) || frame.type != MESSAGE_FILE_REPLY)
        /* The daemon is gone. Exit without cleanup, because NVRTC may be in the middle of a
         * call. */
        _Exit(EXIT_FAILURE);
    if (!frame_decode_copy(files->arena, &frame, &file_reply, &error))
        file_reply =
            (struct file_reply){.failure = {error.status, arena_text(files->arena, error.text)}};
    return file_reply;
}

static const struct file_reply *cached_reply_find(struct client_files *files, const char *path)
{
    struct known *known = table_find(&files->known, bytes_of_text(path));
    return known ? &known->entry.file_reply : NULL;
}

static const struct file_reply *cached_reply_add(struct client_files *files, const char *path,
                                                 struct file_reply file_reply)
{
    struct known *known = arena_new(files->arena, 1, sizeof *known);
    known->entry = (struct snapshot_entry){arena_text(files->arena, path), file_reply};
    table_add(&files->known, &known->link, bytes_of_text(known->entry.path), known);
    return &known->entry.file_reply;
}

static struct file_reply file_reply_copy(struct arena *arena, const struct file_reply *file_reply)
{
    return (struct file_reply){file_reply->kind, arena_copy(arena, file_reply->content),
                               file_reply->device, file_reply->inode, file_reply->stat_hash};
}

/* Asks the client whether the snapshot is unchanged. If so, the snapshot's replies are cached for
 * this job. A file with no stat hash is left out, because the client's answer does not cover it. */
static void snapshot_reuse(struct client_files *files, const struct snapshot *snapshot)
{
    struct file_request file_request = {.manifest = snapshot->manifest,
                                        .stat_cache = snapshot->stat_cache};
    if (!file_request.manifest.size || !file_request_send(files, &file_request).unchanged)
        return;
    LIST_EACH (entry, &snapshot->entries) {
        const struct file_reply *recorded = &entry->file_reply;
        if ((recorded->kind != PATH_FILE || recorded->stat_hash) &&
            !cached_reply_find(files, entry->path))
            cached_reply_add(files, entry->path, file_reply_copy(files->arena, recorded));
    }
}

static bool snapshot_holds(const struct snapshot *snapshot, const char *path)
{
    LIST_EACH (entry, &snapshot->entries)
        if (text_equal(entry->path, path))
            return true;
    return false;
}

const struct file_reply *client_files_get(struct client_files *files, const char *path)
{
    if (files->known.count == GUESS_AFTER_PATHS && files->guess) {
        if (snapshot_holds(files->guess, path))
            snapshot_reuse(files, files->guess);
        files->guess = NULL;
    }
    const struct file_reply *file_reply = cached_reply_find(files, path);
    return file_reply ? file_reply
                      : cached_reply_add(files, path,
                                         file_request_send(files, &(struct file_request){path}));
}

static bool file_replies_agree(const struct file_reply *a, const struct file_reply *b)
{
    return !a->failure.status && a->kind == b->kind &&
           (a->kind != PATH_FILE || (a->device == b->device && a->inode == b->inode &&
                                     bytes_equal(a->content, b->content)));
}

bool client_files_confirms(struct client_files *files, const struct snapshot *snapshot)
{
    snapshot_reuse(files, snapshot);
    LIST_EACH (entry, &snapshot->entries)
        if (!file_replies_agree(client_files_get(files, entry->path), &entry->file_reply))
            return false;
    return true;
}

void snapshot_take(struct snapshot *snapshot, struct client_files *files,
                   const struct manifest *manifest, struct bytes stat_cache)
{
    struct arena *arena = &snapshot->arena;
    snapshot_release(snapshot);
    snapshot->manifest = record_encode(arena, &manifest_schema, manifest);
    snapshot->stat_cache = arena_copy(arena, stat_cache);
    LIST_EACH (dependency, &manifest->dependencies) {
        const struct file_reply *file_reply = client_files_get(files, dependency->path);
        LIST_PUSH(arena, &snapshot->entries,
                  {arena_text(arena, dependency->path), file_reply_copy(arena, file_reply)});
        snapshot->bytes += file_reply->content.size;
    }
}

void snapshot_release(struct snapshot *snapshot)
{
    arena_release(&snapshot->arena);
    *snapshot = (struct snapshot){0};
}
