/* A project, and the machines of a fleet, for the tests of bundles and remotes. */
#pragma once

#include "tests/support/compile.h"

/* project/k.cu takes VALUE from project/include/v.h, where it is BASE + N. project/m.yaml has N
 * from 1 to 3, labelled k-1 and so on, for sm_80 and sm_90. */
void project_write(int base);
#define PROJECT_VARIANTS 6
#define PROJECT_COMPILE "project/k.cu", "-Iproject/include", "-DN=1", "-a", "80"

/* The outcome of that compile, whose code must be for `base`. */
const char *project_outcome(int base);

/* From now on commands use another daemon, and a store that starts empty. */
void machine_switch(const char *name);

/* The whole journey, with the samples and a CUB kernel: one machine prewarms, and another, with no
 * toolkit and the project elsewhere, serves all of it with `outcome`. The caller has set a remote
 * unless that is "seed" or "hit", which go by a bundle. */
void fleet_prove(const char *outcome);
