/* A sample project and simulated machines, for the tests of bundles and remotes. */
#pragma once

#include "tests/support/compile.h"

/* Writes the project. project/k.cu takes VALUE from project/include/v.h, which defines it as `base`
 * + N. The prewarm manifest project/m.yaml builds N from 1 to 3 for sm_80 and sm_90, with the
 * labels k-1 to k-3. */
void project_write(int base);
#define PROJECT_VARIANTS 6
#define PROJECT_COMPILE "project/k.cu", "-Iproject/include", "-DN=1", "-a", "80"

/* Compiles PROJECT_COMPILE, checks that the code is the code for `base`, and returns the
 * outcome. */
const char *project_outcome(int base);

/* Simulates a move to another machine: stops the daemon, and makes `name` the cache folder. */
void machine_switch(const char *name);

/* Checks that one machine can serve what another built. The first machine prewarms the sample
 * kernels, a CUB kernel among them. The second has no toolkit and keeps the project at another
 * path, and must serve every kernel with `outcome`. The outcomes "seed" and "hit" use a bundle. For
 * any other outcome, the caller must have set a remote. */
void second_machine_check(const char *outcome);
