#include "binary/fatbin.h"

#include "lib/base/reader.h"
#include "proto/limits.h"

#include <limits.h>
#include <lz4.h>
#include <zstd.h>

enum {
    FATBIN_HEAD_BYTES = 16,
    ENTRY_HEAD_BYTES = 64,

    KIND_PTX = 1,
    KIND_CUBIN = 2,
    KIND_LTO_IR = 8,

    FLAG_LZ4 = 0x2000,
    FLAG_ZSTD = 0x8000,
    FLAG_ARCH_SPECIFIC = 0x100000,
    FLAG_FAMILY = 0x200000,
};

static bool entry_read(struct arena *arena, struct reader *reader, struct bytes whole,
                       struct fatbin_module *unit)
{
    uint64_t kind = reader_number(reader, 2);
    reader_take(reader, 2);
    uint64_t head_size = reader_number(reader, 4);
    uint64_t padded_size = reader_number(reader, 8);
    uint64_t packed_size = reader_number(reader, 4);
    reader_take(reader, 8);
    struct variant variant = {.arch = {(unsigned)reader_number(reader, 4), 0, kind == KIND_PTX}};
    reader_take(reader, 8);
    uint64_t flags = reader_number(reader, 8);
    reader_take(reader, 8);
    variant.size = reader_number(reader, 8);
    reader_take(reader, head_size - ENTRY_HEAD_BYTES);
    variant.stored = reader_take(reader, padded_size);

    variant.arch.suffix = (char)(flags & FLAG_ARCH_SPECIFIC ? 'a' : flags & FLAG_FAMILY ? 'f' : 0);
    variant.packing = flags & FLAG_ZSTD  ? PACKING_ZSTD
                      : flags & FLAG_LZ4 ? PACKING_LZ4
                                         : PACKING_NONE;
    if (variant.packing == PACKING_NONE)
        variant.size = padded_size;
    else
        variant.stored.size = packed_size;
    if (reader->failed || variant.stored.size > padded_size)
        return false;
    if (kind == KIND_PTX || kind == KIND_CUBIN)
        LIST_PUSH(arena, unit, variant);
    if (kind == KIND_LTO_IR)
        unit->with_lto = whole;
    return true;
}

bool fatbins_read(struct arena *arena, struct bytes bytes, struct units *units)
{
    for (struct reader reader = reader_of(bytes); reader_has_more(&reader);) {
        if (!reader.rest.data[0]) { /* Skip the linker's padding between two fatbins. */
            reader_take(&reader, 1);
            continue;
        }
        const uint8_t *start = reader.rest.data;
        if (!bytes_start_with(reader_take(&reader, 6), FATBIN_MAGIC))
            return false;
        uint64_t head_size = reader_number(&reader, 2);
        uint64_t size = reader_number(&reader, 8);
        reader_take(&reader, head_size - FATBIN_HEAD_BYTES);
        struct reader entries = reader_of(reader_take(&reader, size));
        if (reader.failed)
            return false;

        struct fatbin_module unit = {0};
        while (reader_has_more(&entries))
            if (!entry_read(arena, &entries, bytes_of(start, head_size + size), &unit))
                return false;
        LIST_PUSH(arena, units, unit);
    }
    return true;
}

bool variant_unpack(struct arena *arena, const struct variant *variant, struct bytes *code)
{
    const struct bytes *stored = &variant->stored;
    if (variant->size > LIMIT_ARTIFACT_BYTES || stored->size > INT_MAX)
        return false;
    char *data = arena_reserve(arena, variant->size + 1);
    size_t size = variant->size;
    if (variant->packing == PACKING_ZSTD)
        size = ZSTD_decompress(data, size, stored->data, stored->size);
    else if (variant->packing == PACKING_LZ4)
        size = (size_t)LZ4_decompress_safe((const char *)stored->data, data, (int)stored->size,
                                           (int)size);
    else
        memcpy(data, stored->data, size);
    data[variant->size] = '\0';
    *code = bytes_of(data, variant->size);
    return size == variant->size;
}
