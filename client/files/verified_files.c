#include "client/files/verified_files.h"

#include <stddef.h>

#define BUCKETS 4096
#define WAYS 8

static _Atomic uint64_t fingerprints[BUCKETS][WAYS];

void verified_files_add(uint64_t fingerprint)
{
    _Atomic uint64_t *bucket = fingerprints[fingerprint % BUCKETS];
    size_t way = 0;
    while (way < WAYS && bucket[way] && bucket[way] != fingerprint)
        way++;
    bucket[way < WAYS ? way : fingerprint / BUCKETS % WAYS] = fingerprint;
}

bool verified_files_contain(uint64_t fingerprint)
{
    for (size_t way = 0; fingerprint && way < WAYS; way++)
        if (fingerprints[fingerprint % BUCKETS][way] == fingerprint)
            return true;
    return false;
}
