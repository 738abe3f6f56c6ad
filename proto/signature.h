/* Works out the types of a kernel's parameters from the kernel's demangled name. */
#pragma once

#include "proto/entry.h"

/* Returns a string with one enum parameter_type for each parameter. If the name does not give a
 * type, the type comes from the string `fallback`, which may be NULL. */
const char *signature_types(struct arena *arena, const struct symbol *kernel, const char *fallback);

/* A type of number, and its size. */
struct element {
    enum parameter_type type;
    size_t size;
};

/* Returns the numbers that the kernel's parameter points to. The type is TYPE_UNKNOWN if its name
 * does not tell, or if the pointer stands for any memory, as `void *` and `char *` do. */
struct element signature_element(struct arena *arena, const struct symbol *kernel, size_t index);
