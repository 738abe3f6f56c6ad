/* The module id: the text that NVRTC puts into the mangled names of static functions and anonymous
 * namespaces, such as "_00000000_4_k_cu_76676b73".
 *
 * It is a hash, the program's name with its length, and a tail. The tail is the first external
 * symbol of the program, hashed to eight digits if it is longer than that. With no such symbol, the
 * tail is another hash and the process id. */
#pragma once

#include "lib/base/text.h"

#include <limits.h>

/* Add this to a program, and its PTX shows the module id. */
#define MODULE_ID_PROBE "namespace { __attribute__((unused)) __global__ void kcache_probe() {} }\n"

struct module_id {
    char text[NAME_MAX + 64];
    size_t tail; /* Where the tail starts. */
    bool from_symbol;
};

/* Reads the id from the name of the probe. False if the name does not have the expected form. */
bool module_id_read(const char *ptx, struct module_id *id);

/* Whether every private name in the PTX is certain to hold this id. */
bool module_id_is_kept(const struct module_id *id, const char *ptx);
