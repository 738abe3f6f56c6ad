#include "proto/embedded_ptx.h"

#include "lib/base/reader.h"

#include <elf.h>

/* A fatbin's magic number, its version and the size of its head. */
#define FATBIN_START "\x50\xed\x55\xba\x01\x00\x10\x00"
#define FATBIN_KIND_PTX 1
#define FATBIN_ENTRY_START_BYTES 16

/* Returns the bytes in a range, or none if the range is not all there. */
static struct bytes range_of(struct bytes whole, uint64_t offset, uint64_t size)
{
    struct reader reader = reader_of(whole);
    reader_take(&reader, offset);
    return reader_take(&reader, size);
}

static Elf64_Shdr section_read(struct bytes cubin, const Elf64_Ehdr *head, uint64_t index)
{
    Elf64_Shdr section = {0};
    struct bytes bytes = range_of(cubin, head->e_shoff + index * sizeof section, sizeof section);
    memcpy(&section, bytes.data, bytes.size);
    return section;
}

struct bytes cubin_blank_ptx(struct arena *arena, struct bytes cubin)
{
    Elf64_Ehdr head = {0};
    struct bytes start = range_of(cubin, 0, sizeof head);
    memcpy(&head, start.data, start.size);
    if (!bytes_start_with(cubin, ELFMAG) || head.e_machine != EM_CUDA)
        return cubin;
    /* A file with very many sections has their count and the index of their names in the first. */
    Elf64_Shdr first = section_read(cubin, &head, 0);
    uint64_t count = head.e_shnum ? head.e_shnum : first.sh_size;
    Elf64_Shdr table =
        section_read(cubin, &head, head.e_shstrndx == SHN_XINDEX ? first.sh_link : head.e_shstrndx);
    struct bytes names = arena_copy(arena, range_of(cubin, table.sh_offset, table.sh_size));
    struct bytes copy = arena_copy(arena, cubin);
    for (uint64_t i = 0; i < count && i < cubin.size / sizeof first; i++) {
        Elf64_Shdr section = section_read(cubin, &head, i);
        struct bytes content = range_of(copy, section.sh_offset, section.sh_size);
        if (content.size && section.sh_name < names.size &&
            strstr((const char *)names.data + section.sh_name, "nv_debug_ptx_txt"))
            memset((void *)content.data, 0, content.size);
    }
    return copy;
}

enum fatbin_content fatbins_scan(struct bytes bytes)
{
    enum fatbin_content content = FATBIN_NONE;
    const size_t start_size = sizeof FATBIN_START - 1;
    for (const uint8_t *found;
         bytes.size && (found = memmem(bytes.data, bytes.size, FATBIN_START, start_size));) {
        bytes =
            bytes_of(found + start_size, bytes.size - (size_t)(found - bytes.data) - start_size);
        struct reader reader = reader_of(bytes);
        struct reader entries = reader_of(reader_take(&reader, reader_number(&reader, 8)));
        while (reader_has_more(&entries)) {
            if (reader_number(&entries, 2) == FATBIN_KIND_PTX)
                return FATBIN_WITH_PTX;
            reader_take(&entries, 2);
            uint64_t head_size = reader_number(&entries, 4);
            uint64_t size = reader_number(&entries, 8);
            reader_take(&entries, head_size - FATBIN_ENTRY_START_BYTES);
            reader_take(&entries, size);
            content = FATBIN_WITHOUT_PTX;
        }
        bytes = reader.failed ? bytes : reader.rest;
    }
    return content;
}
