/* Works out the types of a kernel's parameters from the kernel's demangled name. */
#pragma once

#include "proto/entry.h"

/* Returns a string with one enum parameter_type for each parameter. If the name does not give a
 * type, the type comes from the string `fallback`, which may be NULL. */
const char *signature_types(struct arena *arena, const struct symbol *kernel, const char *fallback);
