/* Finds a kernel or a variable in an artifact, by the name that a user gave. */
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

/* `name` is a mangled name, one of the request's name expressions, or a plain name. A plain name
 * needs only enough of its namespaces, template arguments and parameters to be unique. A suffix
 * such as "@2" selects the second module. On failure, the error lists the symbols that exist
 * (STATUS_NOT_FOUND), or the overloads that match (STATUS_INVALID). */
bool kernel_lookup(const struct artifact *artifact, enum symbol_kind kind, const char *name,
                   struct found_symbol *found, struct error *error);

/* Returns the mangled name for a name expression, or NULL. Spacing does not matter. */
const char *lowered_name_lookup(const struct artifact *artifact, const char *expression);
