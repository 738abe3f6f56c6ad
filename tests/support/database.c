#include "tests/support/database.h"

#include "lib/base/buffer.h"
#include "tests/support/process.h"

#include <sqlite3.h>
#include <zstd.h>

static void bit_flip(sqlite3_context *context, int count, sqlite3_value **values)
{
    struct bytes blob = arena_copy(&scratch, bytes_of(sqlite3_value_blob(values[count - 1]),
                                                      (size_t)sqlite3_value_bytes(values[0])));
    ((uint8_t *)blob.data)[blob.size / 2] ^= 1;
    sqlite3_result_blob(context, blob.data, (int)blob.size, SQLITE_STATIC);
}

long long database_query(const char *path, const char *query)
{
    sqlite3 *database;
    sqlite3_stmt *statement;
    ck_assert_int_eq(sqlite3_open(path, &database), SQLITE_OK);
    sqlite3_create_function(database, "flip", 1, SQLITE_UTF8, NULL, bit_flip, NULL, NULL);
    ck_assert_int_eq(sqlite3_prepare_v2(database, query, -1, &statement, NULL), SQLITE_OK);
    long long result = sqlite3_step(statement) == SQLITE_ROW ? sqlite3_column_int64(statement, 0)
                                                             : sqlite3_changes(database);
    ck_assert_int_eq(sqlite3_finalize(statement), SQLITE_OK);
    sqlite3_close(database);
    return result;
}

long long store_query(const char *query)
{
    KCACHE(0, "stop");
    return database_query("cache/store.db", query);
}

struct bytes database_content(const char *path)
{
    struct buffer all = {0};
    struct bytes file = file_read(path);
    buffer_append(&all, file.data, file.size);
    sqlite3 *database;
    sqlite3_stmt *row;
    ck_assert_int_eq(sqlite3_open(path, &database), SQLITE_OK);
    ck_assert_int_eq(
        sqlite3_prepare_v2(database, "SELECT size, data FROM blobs WHERE codec", -1, &row, NULL),
        SQLITE_OK);
    while (sqlite3_step(row) == SQLITE_ROW) {
        size_t size = (size_t)sqlite3_column_int64(row, 0);
        const void *packed = sqlite3_column_blob(row, 1);
        ck_assert_uint_eq(ZSTD_decompress(buffer_reserve(&all, size), size, packed,
                                          (size_t)sqlite3_column_bytes(row, 1)),
                          size);
        all.size += size;
    }
    sqlite3_finalize(row);
    sqlite3_close(database);
    return buffer_finish(&all, &scratch);
}
