/* The names under which `kcache ls` and `kcache show` print a kernel's resources. */
#pragma once

#include "cli/output/print.h"

#define RESOURCE_COUNT 4

static const struct resource_info {
    enum resource resource;
    const char *name, *heading, *json_name, *unit;
} resource_table[RESOURCE_COUNT] = {
    {RESOURCE_REGISTERS, "registers", "REGISTERS", "registers", ""},
    {RESOURCE_STACK_BYTES, "stack", "STACK", "stack_bytes", " bytes"},
    {RESOURCE_SPILLS, "spills", "SPILLS", "spills", " instructions"},
    {RESOURCE_SHARED_BYTES, "shared", "SHARED", "shared_bytes", " bytes"},
};

static inline void resource_json_set(json_t *object, size_t index, int64_t amount)
{
    json_object_set_new(object, resource_table[index].json_name,
                        amount < 0 ? json_null() : json_integer(amount));
}
