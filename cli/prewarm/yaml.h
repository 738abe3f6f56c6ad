/* Parses a YAML document into a tree whose nodes keep their line numbers. The tree lives in the
 * arena. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/error.h"

enum node_kind {
    NODE_NULL,
    NODE_TEXT,
    NODE_LIST,
    NODE_MAP,
};

struct node {
    enum node_kind kind;
    size_t line;
    const char *text;
    const char *key; /* For a member of a map, its key. `line` is then the line of the key. */
    struct nodes LIST_OF(struct node) items;
};

/* Aliases and merge keys are resolved, and a repeated key is refused. */
bool yaml_read(struct arena *arena, const char *path, struct bytes content, struct node *root,
               struct error *error);
