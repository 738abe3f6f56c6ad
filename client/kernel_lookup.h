/* Finds the kernel or variable that a person means by a name. */
#pragma once

#include "proto/entry.h"

enum symbol_kind {
    SYMBOL_KERNEL,
    SYMBOL_VARIABLE,
};

struct found_symbol {
    size_t image;
    const struct symbol *symbol;
};

/* Takes a mangled name, a name expression of the request's, or a plain name with as much of its
 * namespaces, template arguments and parameters as it takes to be the only one, and
 * perhaps "@2" for the second module. The error lists
 * what there is (STATUS_NOT_FOUND), or the overloads (STATUS_INVALID). */
bool kernel_lookup(const struct artifact *artifact, enum symbol_kind kind, const char *name,
                   struct found_symbol *found, struct error *error);

/* The mangled name for a name expression, however it is spaced, or NULL. */
const char *lowered_name_lookup(const struct artifact *artifact, const char *expression);
