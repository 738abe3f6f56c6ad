/* Carries the files of the driver's own cache folder as entries. The driver keeps there what it,
 * NVRTC and nvJitLink have compiled, which covers cuDNN, Numba and libraries that ship only PTX.
 *
 * NVIDIA does not document the folder. docs/driver.md says what was measured. The driver calls
 * these functions while it holds the lock of its folder, which a compiling process needs in order
 * to finish. So a miss takes no lease. Any thread may call them. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Returns true if the path ends as the driver's files do, such as in "/6/c/f7279b233ad732". */
bool driver_path_matches(const char *path);

/* Returns a stream of the stored file, or NULL on a miss. Nothing is written to the folder.
 * `driver` is the path of the driver's library. */
FILE *driver_file_serve(const char *driver, const char *path);

/* Stores the file, if it is complete. */
void driver_file_store(const char *driver, const char *path);
