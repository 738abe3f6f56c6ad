/* Reads and checks the module id, which NVRTC puts into the mangled names of static functions and
 * anonymous namespaces. An example is "_00000000_4_k_cu_76676b73".
 *
 * A module id consists of eight zeros, the program's name with its length, and a tail. The tail is
 * the program's first external symbol, hashed to eight digits if the symbol is longer than that. If
 * the program has no external symbol, the tail is a hash and the process id. */
#pragma once

#include "lib/base/text.h"

#include <limits.h>

/* When this kernel is added to a program, its mangled name in the PTX shows the module id. */
#define MODULE_ID_PROBE "namespace { __attribute__((unused)) __global__ void kcache_probe() {} }\n"

struct module_id {
    char text[NAME_MAX + 64];
    size_t tail; /* The offset of the tail in `text`. */
    bool from_symbol;
};

/* Reads the id from the probe kernel's name. Returns false if the name does not have the expected
 * form. */
bool module_id_read(const char *ptx, struct module_id *id);

/* Returns true only if every private name in the PTX is certain to contain this id's tail. Private
 * names are the names of static functions and anonymous namespaces. */
bool module_id_is_kept(const struct module_id *id, const char *ptx);
