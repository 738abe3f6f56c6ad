/* A test double of libcuda.so.1, for machines with no GPU. It runs no kernels. It enforces the
 * rules that libkcache must follow, and records the last launch. tests/gpu covers the same features
 * with a real driver.
 *
 * FAKE_GPUS lists the GPUs, as in "90,80". With FAKE_OLD_DRIVER set, the double refuses all PTX.
 * With FAKE_SLOW_START set, cuInit takes half a minute. */
#pragma once

#include "client/gpu/driver.h"

struct fake_driver {
    bool initialised;
    int libraries, modules; /* How many are loaded now. */
    int carveout;           /* The last that was set. */
    int linked_inputs;      /* How many inputs the last link had. */
    int primary_retains;    /* Retains minus releases. */

    struct {
        int device;
        bool from_ptx;
        char kernel[128];
        struct cu_launch config;
        struct cu_launch_attribute attributes[4];
    } launch;

    /* These make a context on `device` current in the calling thread. `use` takes the primary
     * context, and `create` takes a separate context. */
    void (*use)(int device);
    void (*create)(int device);
    void (*destroy)(void); /* Destroys the current context, of either kind. */
};
