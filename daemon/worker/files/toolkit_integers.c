#include "daemon/worker/files/toolkit_integers.h"

bool header_declares_integers(const char *path)
{
    static const char *const endings[] = {"cuda/std/cstdint", "cuda/std/climits",
                                          "/cstdint_prelude.h", "cuda_awbarrier_helpers.h",
                                          "cuda_pipeline_helpers.h"};
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (text_ends_with(path, endings[i]))
            return true;
    return false;
}

struct bytes header_narrow_integers(struct arena *arena, struct bytes text)
{
    static const struct {
        const char *line_has, *from, *to;
    } edits[] = {
        {"int64_t", "long long", "long     "},
        {"INT64_", "ULLONG_", " ULONG_"},
        {"INT64_", "LLONG_", " LONG_"},
        {"define LONG_MAX", "    define LONG_MAX  LLONG_MAX", "define LONG_MAX (~(1L << 63)) "}};

    struct bytes copy = arena_copy(arena, text);
    for (char *line = (char *)copy.data; *line;) {
        size_t length = strcspn(line, "\n");
        for (size_t i = 0; i < COUNT_OF(edits); i++) {
            size_t size = strlen(edits[i].from);
            char *found = memmem(line, length, edits[i].from, size);
            if (found && memmem(line, length, edits[i].line_has, strlen(edits[i].line_has)))
                memcpy(found, edits[i].to, size);
        }
        line += length + (line[length] == '\n');
    }
    return copy;
}
