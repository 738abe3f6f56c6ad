/* Finds the kernel or variable that a person means by a name. */
#pragma once

#include "proto/entry.h"

enum naming_kind {
    NAMING_KERNEL,
    NAMING_VARIABLE,
};

struct named {
    size_t image;
    const struct symbol *symbol;
};

/* Takes a mangled name, a name expression of the request's, or a plain name with as much of its
 * namespaces, template arguments and parameters as it takes to be the only one, and
 * perhaps "@2" for the second module. The error lists
 * what there is (STATUS_NOT_FOUND), or the overloads (STATUS_INVALID). */
bool naming_find(const struct artifact *artifact, enum naming_kind kind, const char *name,
                 struct named *found, struct error *error);

/* The mangled name for a name expression, however it is spaced, or NULL. */
const char *naming_lowered(const struct artifact *artifact, const char *expression);
