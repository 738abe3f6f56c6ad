/* Defines the store's SQLite connection, and runs SQL statements with bound values. Only code in
 * daemon/store/ uses this header.
 *
 * The connection remembers the first error of a transaction. Later statements then do nothing and
 * return no rows, and sql_end rolls back and reports the error. So callers need not check each
 * step. */
#pragma once

#include "daemon/store/store.h"
#include "lib/base/table.h"

#include <pthread.h>
#include <sqlite3.h>
#include <zstd.h>

struct store {
    sqlite3 *database; /* NULL while the database cannot be opened. */
    struct statement *statements;
    struct table statements_by_text;
    ZSTD_CCtx *compressor;
    ZSTD_DCtx *decompressor;
    struct error error;
    bool must_sync; /* The transaction changes what cannot be made again, so sql_end awaits the
                       disk. */
    bool has_provenances; /* A bundle of format 1 has not. */
    /* If not NULL, blob_read takes each blob's size from this, and refuses a blob that is larger.
     */
    uint64_t *budget;
    bool failed_harmlessly;        /* SQLite's latest error did not indicate damage. */
    bool may_lack_unverified_note; /* UNVERIFIED_COUNTER could not be written. */

    struct arena arena;
    struct store_options options;
    const char *file;    /* The current path of the database. */
    uint64_t identity;   /* Identifies the files that were opened. */
    struct error closed; /* Why the database is not open. */
    struct store_health health;

    pthread_mutex_t lock;        /* Held from store_enter to store_leave. */
    struct store *first;         /* A reader's first connection, or else this store. */
    struct store *next;          /* The next reader, or the next seed. */
    struct store *seeds;         /* The seeds that this connection has opened. */
    _Atomic uint64_t limit;      /* The size limit, in bytes. */
    struct publisher *publisher; /* NULL unless this connection publishes answers. */
    _Atomic uint64_t publish_limit, hot_limit;
    _Atomic uint64_t changes;   /* See store_changes. */
    _Atomic uint64_t heartbeat; /* The time of the latest progress, or 0 while idle. */
    /* Any connection may set these flags on the first connection, which acts on them in
     * store_enter. `damaged` sets the database aside, `stale` only reopens the database, and
     * `needs_schema_check` checks the schema. */
    _Atomic bool damaged, stale;
    _Atomic bool needs_schema_check;
};

/* Call this before the current work reads, writes or deletes this many bytes. SQLite reports no
 * progress within one large value, so the heartbeat is set ahead by the time that it may take. */
void store_allow_for(struct store *store, uint64_t bytes);

/* This counter is set for an owner whose store has taken entries from outside without verifying
 * them. */
#define UNVERIFIED_COUNTER "unverified"

#define BUSY_MILLISECONDS 5000

struct value {
    int type; /* SQLITE_INTEGER, SQLITE_TEXT or SQLITE_BLOB. A 0 ends a list. */
    int64_t number;
    struct bytes bytes;
};

/* Text and bytes must stay valid until the statement is done. */
#define NUMBER(x) ((struct value){.type = SQLITE_INTEGER, .number = (int64_t)(x)})
#define TEXT(x) ((struct value){.type = SQLITE_TEXT, .bytes = bytes_of_text(x)})
#define BYTES(x) ((struct value){.type = SQLITE_BLOB, .bytes = (x)})
#define HASH(x) BYTES(bytes_of(&(x), sizeof(struct hash)))

/* QUERY(store, text, values...) returns a statement to step with sql_row. RUN takes the same
 * arguments, and runs the statement to its end. */
#define QUERY(store, ...) QUERY_WITH_END(store, __VA_ARGS__, {0})
#define QUERY_WITH_END(store, text, ...) sql_prepare(store, text, (struct value[]){__VA_ARGS__})
#define RUN(store, ...) sql_finish(store, QUERY(store, __VA_ARGS__))

sqlite3_stmt *sql_prepare(struct store *store, const char *text, const struct value *values);
bool sql_row(struct store *store, sqlite3_stmt *statement);
void sql_finish(struct store *store, sqlite3_stmt *statement);

/* Runs the statement to its end. Returns the first column of the first row, or 0 if there is no
 * row. */
uint64_t sql_number(struct store *store, sqlite3_stmt *statement);

/* Runs an INSERT into a table that has rowids. Returns the new row's rowid, or 0 if there is none.
 */
uint64_t sql_insert(struct store *store, sqlite3_stmt *statement);

/* Runs a statement, and returns true if it changed a row. */
bool sql_changes(struct store *store, sqlite3_stmt *statement);

/* Runs several statements that have no bound values. */
void sql_script(struct store *store, const char *script);

void sql_begin_reading(struct store *store);
void sql_begin_writing(struct store *store);
bool sql_end(struct store *store, struct error *error);

/* Copies the write-ahead log into the database and truncates the log, unless a reader prevents
 * that. */
void sql_checkpoint(struct store *store);

void sql_release(struct store *store);

uint64_t column_number(sqlite3_stmt *row, int column);
struct hash column_hash(sqlite3_stmt *row, int column);
struct bytes column_bytes(sqlite3_stmt *row, int column); /* Valid until the next step. */
const char *column_text(struct arena *arena, sqlite3_stmt *row, int column);
