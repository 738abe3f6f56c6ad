/* The files that this process has read on file systems whose times cannot be trusted.
 *
 * The daemon's stat cache may not vouch for such a file, because another image may be mounted in
 * its place by the time of the next process. Within one process and one mount, the file is read
 * once. The set has a fixed size and forgets when it is full. Any thread may use it, with no lock.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A fingerprint is a hash of a file's mount, status and content. */
void verified_files_add(uint64_t fingerprint);
bool verified_files_contain(uint64_t fingerprint);
