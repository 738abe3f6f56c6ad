/* Fuzzes the reading of a stream of frames. Each complete frame must encode back to the same
 * bytes. */
#include "proto/frame.h"

#include "tests/fuzz/target.h"

void target_run(struct arena *arena, struct bytes input)
{
    struct frame frame;
    size_t size;
    while (frame_scan(input, &frame, &size) == FRAME_COMPLETE) {
        struct buffer again = {0};
        union message message;
        struct error error;
        REQUIRE(size <= input.size);
        frame_append(&again, &frame);
        REQUIRE(bytes_equal(buffer_finish(&again, arena), bytes_of(input.data, size)));
        REQUIRE(frame_decode(arena, &frame, &message, &error) || error.status);
        input = bytes_of(input.data + size, input.size - size);
    }
}
