/* The types of a kernel's parameters, as far as its demangled name spells them out. */
#pragma once

#include "proto/entry.h"

/* One enum parameter_type for each. Where the name does not say, `fallback` does, if not NULL. */
const char *signature_types(struct arena *arena, const struct symbol *kernel, const char *fallback);
