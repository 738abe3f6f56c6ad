/* Fuzzes the reading of a published answer. The input is tried as a file, and as the parts of an
 * answer, which must come back unchanged. */
#include "proto/published.h"

#include "tests/fuzz/target.h"

void target_run(struct arena *arena, struct bytes input)
{
    const struct hash name = {{0}};
    struct published_header header;
    struct answer answer;
    if (published_decode(arena, input, name, &header, &answer))
        REQUIRE(published_stat_cache_offset(&header) + answer.stat_cache.size == input.size);

    struct bytes file = published_encode(arena, (struct published_header){.epoch = 1},
                                         &(struct answer){.artifact = input, .stat_cache = input});
    REQUIRE(published_decode(arena, file, name, &header, &answer));
    REQUIRE(bytes_equal(answer.artifact, input) && bytes_equal(answer.stat_cache, input));
}
