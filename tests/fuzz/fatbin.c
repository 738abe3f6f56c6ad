/* Fuzzes the readers behind `kcache add`: fatbins, and the objects and archives that hold them. */
#include "binary/fatbin.h"

#include "binary/container.h"
#include "tests/fuzz/target.h"

void target_run(struct arena *arena, struct bytes input)
{
    struct units units = {0};
    struct error error;
    if (!container_read(arena, input, &units, &error))
        return;
    REQUIRE(units_describe(arena, &units));
    LIST_EACH (unit, &units) {
        for (int ptx = 0; ptx < 2; ptx++) {
            const struct variant *variant = unit_choose(unit, 90, ptx);
            struct bytes code;
            REQUIRE(!variant || !variant_unpack(arena, variant, &code) || !code.data[code.size]);
        }
    }
}
