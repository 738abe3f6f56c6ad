#include "daemon/store/blobs.h"

#include "lib/base/memory.h"
#include "proto/limits.h"

#include <stdlib.h>

enum codec {
    CODEC_NONE = 0,
    CODEC_ZSTD = 1,
};

#define ZSTD_LEVEL 3

static uint64_t blob_insert(struct store *store, uid_t owner, struct hash hash,
                            struct bytes content)
{
    if (!store->compressor && !(store->compressor = ZSTD_createCCtx()))
        abort();
    store_allow_for(store, content.size);

    /* Compression is worthwhile only if it saves an eighth. With an output buffer of that size,
     * zstd gives up early on content that compresses less. */
    size_t capacity = content.size - content.size / 8;
    void *compressed = memory_resize(NULL, capacity);
    size_t size = ZSTD_compressCCtx(store->compressor, compressed, capacity, content.data,
                                    content.size, ZSTD_LEVEL);
    bool is_compressed = !ZSTD_isError(size);

    uint64_t id =
        sql_insert(store, QUERY(store,
                                "INSERT INTO blobs (owner, hash, size, codec, data) "
                                "VALUES (?, ?, ?, ?, ?)",
                                NUMBER(owner), HASH(hash), NUMBER(content.size),
                                NUMBER(is_compressed ? CODEC_ZSTD : CODEC_NONE),
                                BYTES(is_compressed ? bytes_of(compressed, size) : content)));
    free(compressed);
    return id;
}

void blob_attach(struct store *store, uid_t owner, uint64_t entry, struct hash hash,
                 struct bytes content)
{
    uint64_t blob =
        sql_number(store, QUERY(store, "SELECT id FROM blobs WHERE owner = ? AND hash = ?",
                                NUMBER(owner), HASH(hash)));
    struct arena scratch = {0};
    struct bytes stored;
    /* XXH3 can be made to collide, so an entry from outside must not supply another's blob. */
    if (blob && blob_read(store, &scratch, owner, hash, &stored) && !bytes_equal(stored, content))
        error_set(&store->error, STATUS_INVALID,
                  "another entry holds other bytes with the same hash: run `kcache clear`");
    arena_release(&scratch);
    if (!blob && !store->error.status)
        blob = blob_insert(store, owner, hash, content);
    RUN(store, "INSERT OR IGNORE INTO uses VALUES (?, ?)", NUMBER(entry), NUMBER(blob));
}

bool blob_read(struct store *store, struct arena *arena, uid_t owner, struct hash hash,
               struct bytes *content)
{
    store_allow_for(
        store, sql_number(store, QUERY(store, "SELECT size FROM blobs WHERE owner = ? AND hash = ?",
                                       NUMBER(owner), HASH(hash))));
    sqlite3_stmt *row =
        QUERY(store, "SELECT size, codec, data FROM blobs WHERE owner = ? AND hash = ?",
              NUMBER(owner), HASH(hash));
    if (!sql_row(store, row))
        return false;
    uint64_t size = column_number(row, 0);
    struct bytes data = column_bytes(row, 2);
    bool is_plain = column_number(row, 1) == CODEC_NONE;
    size = is_plain ? data.size : size;
    if (store->budget && size > *store->budget)
        return false;
    if (store->budget)
        *store->budget -= size;

    if (is_plain) {
        *content = arena_copy(arena, data);
    } else {
        if (size > LIMIT_FRAME_BYTES || ZSTD_getFrameContentSize(data.data, data.size) != size)
            return false;
        if (!store->decompressor && !(store->decompressor = ZSTD_createDCtx()))
            abort();
        uint8_t *plain = arena_reserve(arena, size + 1);
        if (ZSTD_decompressDCtx(store->decompressor, plain, size, data.data, data.size) != size)
            return false;
        plain[size] = '\0';
        *content = bytes_of(plain, size);
    }
    return hash_equal(hash_of(*content), hash);
}
