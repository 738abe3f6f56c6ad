/* A double of libcuda.so.1, for machines with no GPU. It runs no code: it keeps the rules that the
 * library must follow, and records the last launch. tests/gpu runs the same ground on a real one.
 *
 * FAKE_GPUS lists its GPUs, as in "90,80". With FAKE_OLD_DRIVER set, it refuses all PTX. With
 * FAKE_SLOW_START set, cuInit takes half a minute. */
#pragma once

#include "client/gpu/driver.h"

struct fake_driver {
    bool initialised;
    int libraries, modules; /* Loaded, and not unloaded. */
    int primary_retains;    /* Less the releases. */

    struct {
        int device;
        bool from_ptx;
        char kernel[128];
        struct cu_launch config;
        struct cu_launch_attribute attributes[4];
    } launch;

    /* Each makes a context on this GPU current in the calling thread: the primary, or another. */
    void (*use)(int device);
    void (*create)(int device);
    void (*destroy)(void); /* The current one, of either kind. */
};
