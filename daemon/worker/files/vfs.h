/* The file system as one compile sees it: whatever the requesting client says is there.
 *
 * The paths that it looks at, in order, are the entry's manifest. Everything lives in the job's
 * arena. */
#pragma once

#include "daemon/worker/files/client_files.h"

/* NVRTC takes two paths for one file if they are equal once each ".." has cancelled the name before
 * it. Real folders are nested deep enough for that to be harmless; made-up ones need padding. */
#define PADDING "/_/_/_/_/_/_/_/_/_/_/_/_/_/_/_/_"

/* The working folder that NVRTC is told of, where the real one does not reach the output. */
#define VFS_FOLDER_ROOT ROOT_PREFIX "cwd>"
#define VFS_FOLDER VFS_FOLDER_ROOT PADDING

struct vfs {
    struct arena *arena;
    struct client_files *files;
    const struct request *request;
    bool real_disk; /* Only paths under ROOT_PREFIX come from the client. */

    struct vfs_entry *by_path, *by_identity, *by_spelling;
    struct manifest manifest;
    struct contents inputs;
    struct buffer stat_cache;
    size_t input_bytes;

    bool saw_program;   /* NVRTC looked for the program's name, so it does come through here. */
    bool needs_padding; /* Two files under made-up roots would be taken for one. */
    struct error error; /* Once set, the compile's result must not be used. */
};

void vfs_release(struct vfs *vfs);

/* Whether this path is the view's to answer for. */
bool vfs_covers(const struct vfs *vfs, const char *path);

/* What is at `path`. `opening` tells a read from a mere look. */
const struct file_reply *vfs_look(struct vfs *vfs, const char *path, bool opening);

/* Records a path of an earlier view's manifest, as if the compiler had looked at it. */
void vfs_recall(struct vfs *vfs, const char *path);

/* Whether the compiler opened a file that is among the first `recalled` paths of the manifest, and
 * that the manifest has under two different paths. */
bool vfs_reopened_link(const struct vfs *vfs, size_t recalled);

/* Records that the compiler reached for `path` in a way that cannot be tracked. */
void vfs_refuse(struct vfs *vfs, const char *call, const char *path);

/* The program's name as NVRTC is given it. An #include that spells that name gets the program
 * itself, so the bare name of a rewritten request goes behind a "./". */
const char *vfs_program(const struct vfs *vfs);

const char *vfs_folder(const struct vfs *vfs);

/* `text` without any PADDING that follows the name of a root. */
const char *padding_remove(struct arena *arena, const char *text);
