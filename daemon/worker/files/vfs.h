/* The virtual file system (vfs) shows one compile the files that the requesting client reports.
 *
 * The paths that the compile looks at, in order, become the entry's manifest. The vfs allocates
 * from the job's arena. */
#pragma once

#include "daemon/worker/files/client_files.h"
#include "lib/base/table.h"

/* NVRTC treats two paths as one file if they are equal after each ".." has cancelled the name
 * before it. Real folders are nested deeply enough for that to be harmless. Virtual folders need
 * this padding to make them as deep. */
#define PADDING "/_/_/_/_/_/_/_/_/_/_/_/_/_/_/_/_"

/* NVRTC is given this virtual working folder when the real working folder does not affect the
 * output. */
#define VFS_FOLDER_ROOT ROOT_PREFIX "cwd>"
#define VFS_FOLDER VFS_FOLDER_ROOT PADDING

struct vfs {
    struct arena *arena;
    struct client_files *files;
    const struct request *request;
    bool real_disk; /* If set, only paths under ROOT_PREFIX come from the client. */

    struct table by_path, by_identity, by_spelling;
    struct manifest manifest;
    struct contents inputs;
    struct buffer stat_cache;
    size_t input_bytes;

    bool keeps_integers; /* If set, no header is changed as toolkit_integers.h describes. */
    bool has_narrowed;   /* A header has been changed in that way. */
    bool hides_clock;    /* If set, every text goes through source_hide_clock. */
    bool saw_program;    /* NVRTC looked up the program's name, so interception works. */
    bool needs_padding;  /* NVRTC would mistake two files under virtual roots for one. */
    struct error error;  /* Once set, the compile's result must not be used. */
};

void vfs_release(struct vfs *vfs);

/* Returns true if the vfs answers for this path, and false if the real disk does. */
bool vfs_covers(const struct vfs *vfs, const char *path);

/* Returns what is at `path`, and records the path in the manifest. `opening` is true for a read,
 * and false for a stat. */
const struct file_reply *vfs_lookup(struct vfs *vfs, const char *path, bool opening);

/* Records a path from an earlier compile's manifest, as if the compiler had looked at that path. */
void vfs_record(struct vfs *vfs, const char *path);

/* Returns true if the compiler opened a file that meets two conditions. The file is among the first
 * `recalled` paths of the manifest, and the manifest lists the file under two different paths. */
bool vfs_reopened_link(const struct vfs *vfs, size_t recalled);

/* Sets the vfs's error, because the compiler accessed `path` in a way that cannot be tracked. */
void vfs_refuse(struct vfs *vfs, const char *call, const char *path);

/* Returns the program's name as it is given to NVRTC. An #include of that exact name gets the
 * program itself, so the name of a rewritten request is prefixed with "./". */
const char *vfs_program(const struct vfs *vfs);

/* Returns the path by which a manifest lists the program's own file, if it does. */
const char *vfs_program_path(const struct vfs *vfs);

const char *vfs_folder(const struct vfs *vfs);

/* Returns `text` without any PADDING that follows the name of a virtual root. */
const char *padding_remove(struct arena *arena, const char *text);
