#include "lib/base/loader.h"

#include "lib/base/file.h"
#include "lib/base/size.h"

#include <unistd.h>

#define CACHE_PATH "/etc/ld.so.cache"
#define MAX_CACHE_BYTES (64 * MIB)

/* The layout of ldconfig's cache, from glibc's dl-cache.h. Before glibc 2.32, a table in an older
 * layout comes first. Each string is named by its offset from the header. */
#define CACHE_MAGIC "glibc-ld.so.cache1.1"
#define FLAGS_OF_PROCESSOR 0xff00 /* These bits are zero for a 32-bit x86 library. */

struct cache_header {
    char magic[sizeof CACHE_MAGIC - 1];
    uint32_t count;
    uint32_t unused[6];
};

struct cache_entry {
    uint32_t flags, name, path, unused[3];
};

static const char *cached_copies(struct arena *arena, const char *name)
{
    struct arena scratch = {0};
    struct loaded_file file;
    struct error ignored;
    struct cache_header header = {0};
    const char *start =
        file_load(&scratch, CACHE_PATH, MAX_CACHE_BYTES, NULL, &file, &ignored)
            ? memmem(file.content.data, file.content.size, CACHE_MAGIC, sizeof header.magic)
            : NULL;
    size_t size = start ? file.content.size - (size_t)(start - (const char *)file.content.data) : 0;
    if (size >= sizeof header)
        memcpy(&header, start, sizeof header);

    const char *copies = "";
    struct cache_entry entry;
    for (size_t offset = sizeof header; header.count-- && offset + sizeof entry <= size;
         offset += sizeof entry) {
        memcpy(&entry, start + offset, sizeof entry);
        if ((entry.flags & FLAGS_OF_PROCESSOR) && entry.name < size && entry.path < size &&
            text_equal(start + entry.name, name))
            copies = arena_format(arena, "%s %s", copies, start + entry.path);
    }
    arena_release(&scratch);
    return copies;
}

static const char *copies_in(struct arena *arena, const char *name, const struct texts *folders)
{
    static const char *const subfolders[] = {"glibc-hwcaps/x86-64-v4/", "glibc-hwcaps/x86-64-v3/",
                                             "glibc-hwcaps/x86-64-v2/", ""};
    const char *copies = "";
    LIST_EACH (folder, folders) {
        bool has_levels = access(arena_format(arena, "%s/glibc-hwcaps", *folder), F_OK) == 0;
        for (size_t i = has_levels ? 0 : COUNT_OF(subfolders) - 1; i < COUNT_OF(subfolders); i++) {
            const char *path = arena_format(arena, "%s/%s%s", *folder, subfolders[i], name);
            if (access(path, F_OK) == 0)
                copies = arena_format(arena, "%s %s", copies, path);
        }
    }
    return copies;
}

const char *loader_candidates(struct arena *arena, const char *name,
                              const struct texts *of_variable, const struct texts *of_program)
{
    const char *first = copies_in(arena, name, of_variable);
    return arena_format(arena, "%s%s%s%s", first, *first ? " or" : "",
                        copies_in(arena, name, of_program), cached_copies(arena, name));
}
