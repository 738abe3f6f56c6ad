#include "daemon/store/sql.h"

#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/base/size.h"

#include <stdlib.h>

/* A cached statement. It is prepared once, and is then looked up by its SQL text. */
struct statement {
    sqlite3_stmt *handle;
    struct table_link link;
    struct statement *next;
};

#define SLOW_DISK_BYTES (4 * MIB) /* What a slow disk that still works takes in a second. */

void store_allow_for(struct store *store, uint64_t bytes)
{
    uint64_t now = clock_microseconds();
    uint64_t heartbeat = store->heartbeat;
    if (heartbeat)
        store->heartbeat = (heartbeat > now ? heartbeat : now) + bytes * SECOND / SLOW_DISK_BYTES;
}

static bool result_check(struct store *store, int result)
{
    if (result == SQLITE_OK || store->error.status)
        return !store->error.status;
    error_set(&store->error, STATUS_IO, "the %s failed: %s",
              store->options.role == STORE_CACHE ? "store" : "bundle",
              sqlite3_errmsg(store->database));

    /* SQLITE_ERROR has many harmless causes, so it only leads to a check of the schema. */
    bool corrupt = result == SQLITE_CORRUPT || result == SQLITE_NOTADB;
    store->failed_harmlessly = !corrupt;
    if (corrupt)
        store->first->damaged = true;
    if (result == SQLITE_ERROR)
        store->first->needs_schema_check = true;
    if (result == SQLITE_READONLY || sqlite3_extended_errcode(store->database) == SQLITE_IOERR_READ)
        store->first->stale = true;
    return false;
}

static bool is_usable(struct store *store)
{
    if (!store->database && !store->error.status)
        store->error = store->closed;
    return !store->error.status;
}

static sqlite3_stmt *statement_get(struct store *store, const char *text)
{
    struct statement *statement = table_find(&store->statements_by_text, bytes_of_text(text));
    if (statement) {
        sqlite3_reset(statement->handle);
        return statement->handle;
    }

    sqlite3_stmt *handle;
    if (!result_check(store, sqlite3_prepare_v3(store->database, text, -1,
                                                SQLITE_PREPARE_PERSISTENT, &handle, NULL)))
        return NULL;
    statement = memory_new(sizeof *statement);
    *statement = (struct statement){handle, .next = store->statements};
    store->statements = statement;
    table_add(&store->statements_by_text, &statement->link, bytes_of_text(sqlite3_sql(handle)),
              statement);
    return handle;
}

static int value_bind(sqlite3_stmt *statement, int index, const struct value *value)
{
    const void *data = value->bytes.size ? (const void *)value->bytes.data : "";
    if (value->type == SQLITE_INTEGER)
        return sqlite3_bind_int64(statement, index, value->number);
    if (value->type == SQLITE_TEXT)
        return sqlite3_bind_text64(statement, index, data, value->bytes.size, SQLITE_STATIC,
                                   SQLITE_UTF8);
    return sqlite3_bind_blob64(statement, index, data, value->bytes.size, SQLITE_STATIC);
}

sqlite3_stmt *sql_prepare(struct store *store, const char *text, const struct value *values)
{
    sqlite3_stmt *statement = is_usable(store) ? statement_get(store, text) : NULL;
    for (int i = 0; statement && values[i].type; i++)
        result_check(store, value_bind(statement, i + 1, &values[i]));
    return statement;
}

bool sql_row(struct store *store, sqlite3_stmt *statement)
{
    if (store->error.status)
        return false;
    int result = sqlite3_step(statement);
    if (result != SQLITE_ROW && result != SQLITE_DONE)
        result_check(store, result);
    return result == SQLITE_ROW;
}

void sql_finish(struct store *store, sqlite3_stmt *statement)
{
    while (sql_row(store, statement)) {
    }
}

uint64_t sql_number(struct store *store, sqlite3_stmt *statement)
{
    if (!sql_row(store, statement))
        return 0;
    uint64_t number = column_number(statement, 0);
    sql_finish(store, statement);
    return number;
}

bool sql_changes(struct store *store, sqlite3_stmt *statement)
{
    sql_finish(store, statement);
    return !store->error.status && sqlite3_changes(store->database);
}

uint64_t sql_insert(struct store *store, sqlite3_stmt *statement)
{
    return sql_changes(store, statement) ? (uint64_t)sqlite3_last_insert_rowid(store->database) : 0;
}

void sql_script(struct store *store, const char *script)
{
    if (is_usable(store))
        result_check(store, sqlite3_exec(store->database, script, NULL, NULL, NULL));
}

void sql_begin_reading(struct store *store)
{
    RUN(store, "BEGIN");
}

void sql_begin_writing(struct store *store)
{
    RUN(store, "BEGIN IMMEDIATE");
}

/* A commit in the write-ahead log survives a power cut only once the log is synced. */
static void log_sync(struct store *store)
{
    sqlite3_file *log = NULL;
    if (store->options.role != STORE_CACHE || !store->file)
        return;
    sqlite3_file_control(store->database, "main", SQLITE_FCNTL_JOURNAL_POINTER, &log);
    if (log && log->pMethods && log->pMethods->xSync(log, SQLITE_SYNC_NORMAL) != SQLITE_OK)
        error_set(&store->error, STATUS_IO, "cannot sync %s to the disk", store->file);
}

bool sql_end(struct store *store, struct error *error)
{
    /* An unfinished statement would hold its read snapshot, and the write-ahead log could then
     * never be truncated. */
    for (struct statement *each = store->statements; each; each = each->next)
        if (sqlite3_stmt_busy(each->handle))
            sqlite3_reset(each->handle);

    bool writing = store->database && sqlite3_txn_state(store->database, NULL) == SQLITE_TXN_WRITE;
    if (store->database && !sqlite3_get_autocommit(store->database))
        RUN(store, "COMMIT");
    if (store->must_sync && !store->error.status)
        log_sync(store);
    store->must_sync = false;
    if (store->error.status == STATUS_IO || (writing && !store->error.status))
        store->health.last_error = store->error;
    if (!store->error.status)
        return true;
    if (store->database && !sqlite3_get_autocommit(store->database))
        sqlite3_exec(store->database, "ROLLBACK", NULL, NULL, NULL);
    *error = store->error;
    store->error.status = STATUS_OK;
    return false;
}

void sql_checkpoint(struct store *store)
{
    const int timeout = 100;
    if (!store->database)
        return;
    sqlite3_busy_timeout(store->database, timeout);
    sqlite3_wal_checkpoint_v2(store->database, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    sqlite3_busy_timeout(store->database, BUSY_MILLISECONDS);
}

void sql_release(struct store *store)
{
    struct statement *statement = store->statements;
    store->statements = NULL;
    table_clear(&store->statements_by_text);
    while (statement) {
        struct statement *next = statement->next;
        sqlite3_finalize(statement->handle);
        free(statement);
        statement = next;
    }
}

uint64_t column_number(sqlite3_stmt *row, int column)
{
    return (uint64_t)sqlite3_column_int64(row, column);
}

struct bytes column_bytes(sqlite3_stmt *row, int column)
{
    const void *data = sqlite3_column_blob(row, column);
    return data ? bytes_of(data, (size_t)sqlite3_column_bytes(row, column)) : bytes_of("", 0);
}

struct hash column_hash(sqlite3_stmt *row, int column)
{
    struct hash hash = {{0}};
    struct bytes bytes = column_bytes(row, column);
    if (bytes.size == sizeof hash)
        memcpy(&hash, bytes.data, sizeof hash);
    return hash;
}

const char *column_text(struct arena *arena, sqlite3_stmt *row, int column)
{
    return (const char *)arena_copy(arena, column_bytes(row, column)).data;
}
