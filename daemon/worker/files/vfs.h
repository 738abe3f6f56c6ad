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
#define VIEW_FOLDER_ROOT ROOT_PREFIX "cwd>"
#define VIEW_FOLDER VIEW_FOLDER_ROOT PADDING

struct view {
    struct arena *arena;
    struct supplier *supplier;
    const struct request *request;
    bool real_disk; /* Only paths under ROOT_PREFIX come from the client. */

    struct sighting *by_path, *by_identity, *by_spelling;
    struct manifest manifest;
    struct contents inputs;
    struct buffer memo;
    size_t input_bytes;

    bool saw_program;   /* NVRTC looked for the program's name, so it does come through here. */
    bool needs_padding; /* Two files under made-up roots would be taken for one. */
    struct error error; /* Once set, the compile's result must not be used. */
};

void view_release(struct view *view);

/* Whether this path is the view's to answer for. */
bool view_covers(const struct view *view, const char *path);

/* What is at `path`. `opening` tells a read from a mere look. */
const struct supply *view_look(struct view *view, const char *path, bool opening);

/* Records a path of an earlier view's manifest, as if the compiler had looked at it. */
void view_recall(struct view *view, const char *path);

/* Whether the compiler opened a file that is among the first `recalled` paths of the manifest, and
 * that the manifest has under two different paths. */
bool view_reopened_link(const struct view *view, size_t recalled);

/* Records that the compiler reached for `path` in a way that cannot be tracked. */
void view_refuse(struct view *view, const char *call, const char *path);

/* The program's name as NVRTC is given it. An #include that spells that name gets the program
 * itself, so the bare name of a rewritten request goes behind a "./". */
const char *view_program(const struct view *view);

const char *view_folder(const struct view *view);

/* `text` without any PADDING that follows the name of a root. */
const char *padding_remove(struct arena *arena, const char *text);
