/* Fuzzes the readers that find the kernels and their parameters in a cubin or in PTX. */
#include "binary/cubin.h"

#include "binary/ptx.h"
#include "binary/symbols.h"
#include "tests/fuzz/target.h"

void target_run(struct arena *arena, struct bytes input)
{
    struct image image = {.cubin = input};
    struct arch target;
    if (!bytes_start_with(input, ELFMAG)) {
        image.ptx = ptx_plain(arena, (const char *)arena_copy(arena, input).data);
        ptx_read_target(image.ptx, &target);
    }
    symbols_read(arena, &image);
    LIST_EACH (kernel, &image.kernels)
        REQUIRE(text_is_empty(kernel->types) || strlen(kernel->types) == kernel->parameters.count);
}
