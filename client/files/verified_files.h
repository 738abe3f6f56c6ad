/* Remembers which files this process has read on file systems whose times cannot be trusted.
 *
 * The daemon's stat cache must not vouch for such a file, because another disk image may be mounted
 * at the same path before the next process runs. Within one process and one mount, the file is read
 * once. The set has a fixed size, and forgets files when it is full. Any thread may use the set,
 * with no lock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A fingerprint is a hash of a file's mount, status and content. */
void verified_files_add(uint64_t fingerprint);
bool verified_files_contain(uint64_t fingerprint);
