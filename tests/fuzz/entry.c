/* The entry point of every fuzz target. Without libFuzzer, this file also has a main that runs the
 * target on the files that it is given. */
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "proto/limits.h"
#include "tests/fuzz/target.h"

#include <stdio.h>

#define MUTATIONS 300

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct arena arena = {0};
    memory_failure_set_fatal();
    target_run(&arena, bytes_of(data, size));
    arena_release(&arena);
    return 0;
}

#ifndef KCACHE_FUZZ
/* Runs the target on the content as it is, and then on seeded mutations. Each mutation has one bit
 * flipped, and some are also cut short. */
static void mutations_run(struct bytes content)
{
    for (uint64_t i = 0, state = 1; i <= MUTATIONS && content.size; i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        size_t place = (size_t)(state >> 33) % content.size;
        size_t size = i % 4 == 3 ? place + 1 : content.size;
        uint8_t *copy = memcpy(memory_resize(NULL, size), content.data, size);
        copy[place] ^= (uint8_t)(i ? 1U << (state >> 20) % 8 : 0);
        LLVMFuzzerTestOneInput(copy, size);
        free(copy);
    }
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        struct arena arena = {0};
        struct loaded_file file;
        struct error error;
        REQUIRE(file_load(&arena, argv[i], MIB, NULL, &file, &error));
        mutations_run(file.content);
        arena_release(&arena);
    }
    printf("replayed %d files\n", argc - 1);
    return argc < 2;
}
#endif
