/* Fuzzes the readers of an S3 listing and of the names in it. A gc removes only what they accept.
 */
#include "daemon/remote/object.h"
#include "daemon/remote/s3.h"
#include "tests/fuzz/target.h"

void target_run(struct arena *arena, struct bytes input)
{
    struct listed_objects objects = {0};
    s3_listing_read(arena, arena_copy(arena, input), &objects);
    LIST_EACH (object, &objects) {
        enum object_kind kind;
        struct hash hash;
        if (object_name_parse(object->name, &kind, &hash))
            REQUIRE(text_equal(object_name(arena, kind, hash), object->name));
    }
}
