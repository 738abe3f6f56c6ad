/* Maps the paths that the compiler sees to the real paths that they stand for.
 *
 * A rewritten request gives its folders fixed names, so that the request is the same wherever the
 * project lies. A relative path is resolved in the source's folder. Every other folder is a root: a
 * fixed name that stands for one or more real folders. */
#pragma once

#include "proto/packed_entry.h"

/* The first fixed name that a tool is given for a folder. Further names have a number too. */
#define FIXED_FOLDER "/kcache-source"

/* How a tool sees a root. tool_roots.h explains these. */
enum root_kind {
    ROOT_FIXED,
    ROOT_ARGUMENT,
    ROOT_FALLBACK,
    ROOT_UNNAMED,
};

struct root {
    const char *name;
    struct texts folders; /* A path resolves to the first folder that has the file. */
    enum root_kind kind;
    const char *shown; /* The fixed name that a tool is given, or NULL. */
};

/* The files that an earlier compile read. A rebuild reads them in place of the user's disk. */
struct recording {
    const struct packed_entry *packed;
    struct unpacked_entry parts;
    /* The toolchain that made the entry, or NULL to use the client's. */
    const struct toolchain *toolchain;
};

struct path_map {
    const char *base; /* The prefix of relative paths: "", or a folder and a slash. */
    struct root_list LIST_OF(struct root) list;
    bool has_fixed_names; /* The compiler was not given the real paths. */
    struct texts toolkit; /* The real folders of NVRTC's toolkit headers. */
    bool strip_bom;       /* Files lose their byte-order marks. */
    /* The toolkit's headers are not checked, because another toolchain made the entry. */
    bool trusts_toolkit;
    /* kcache's standard headers are not checked, because the request may not be compiled again, and
     * another release of kcache may have made the entry. */
    bool trusts_standard_headers;
    const struct recording *recording;

    /* The remaining members are for tools. `tool` says how the tool is named and where it is. It is
     * NULL for any other job, and empty if this machine has no such tool. */
    const char *tool;
    const char *program_ids; /* The file that remembers program ids, or NULL. */
    struct pairs renames;    /* Each name in a stored message, and the user's spelling of it. */
    struct pair source; /* The one source as the tool is given it, and as the user spells it. */
    const char *output;
    const char *shown_folder; /* The fixed name of the working folder, or NULL. */
};

/* Adds a root that stands for one folder or file, and returns its name. */
const char *path_map_add(struct arena *arena, struct path_map *paths, const char *name,
                         const char *real);

/* Returns the root that the path is under, or NULL. Sets `rest` to the part of the path after the
 * root's name, from the slash on. */
const struct root *path_map_find(const struct path_map *paths, const char *path, const char **rest);

/* Returns the path as the user would write it. */
const char *path_map_show(struct arena *arena, const struct path_map *paths, const char *path);

/* Replaces each of the map's `renames` in a tool's output. `for_make` escapes the user's paths as a
 * depfile needs. */
struct bytes path_map_rename(struct arena *arena, const struct path_map *paths, struct bytes text,
                             bool for_make);

/* Returns the compiler's log with the user's own paths in it. `program` is the name that the
 * compiler had for the source. */
const char *path_map_translate_log(struct arena *arena, const struct path_map *paths,
                                   const char *program, const struct manifest *manifest,
                                   const char *log);
