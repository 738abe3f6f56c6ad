/* What the store's files share: the connection, and statements with their values bound.
 *
 * The first error of a transaction sticks: later statements do nothing and give no rows, and
 * sql_end rolls back and reports it. So code in between need not check each step. */
#pragma once

#include "daemon/store/store.h"

#include <pthread.h>
#include <sqlite3.h>
#include <zstd.h>

struct store {
    sqlite3 *database; /* NULL while it cannot be opened. */
    struct statement *statements;
    ZSTD_CCtx *compressor;
    ZSTD_DCtx *decompressor;
    struct error error;
    bool failed_harmlessly; /* SQLite's latest error was no evidence of damage. */

    struct arena arena;
    struct store_options options;
    const char *file;    /* Where the database is now. */
    uint64_t identity;   /* Of its files, when it was opened. */
    struct error closed; /* Why it is not open. */
    struct store_health health;

    pthread_mutex_t lock;        /* Held from store_enter to store_leave. */
    struct store *first;         /* Itself, unless it is a twin. */
    struct store *next;          /* The next twin, or the next seed. */
    struct store *seeds;         /* Those that this connection has opened. */
    _Atomic uint64_t limit;      /* In bytes. */
    _Atomic uint64_t heartbeat;  /* 0 while it is idle. */
    _Atomic bool damaged, stale; /* Of the first: set it aside, or just reopen it. */
    _Atomic bool doubted;        /* Of the first: check its schema. */
};

#define BUSY_MILLISECONDS 5000

struct value {
    int type; /* SQLITE_INTEGER, SQLITE_TEXT or SQLITE_BLOB. 0 ends a list. */
    int64_t number;
    struct bytes bytes;
};

/* Text and bytes must stay valid until the statement is done. */
#define NUMBER(x) ((struct value){.type = SQLITE_INTEGER, .number = (int64_t)(x)})
#define TEXT(x) ((struct value){.type = SQLITE_TEXT, .bytes = bytes_of_text(x)})
#define BYTES(x) ((struct value){.type = SQLITE_BLOB, .bytes = (x)})
#define HASH(x) BYTES(bytes_of(&(x), sizeof(struct hash)))

/* QUERY(store, text, values...) gives a statement to step with sql_row; RUN steps it to its end. */
#define QUERY(store, ...) QUERY_WITH_END(store, __VA_ARGS__, {0})
#define QUERY_WITH_END(store, text, ...) sql_prepare(store, text, (struct value[]){__VA_ARGS__})
#define RUN(store, ...) sql_finish(store, QUERY(store, __VA_ARGS__))

sqlite3_stmt *sql_prepare(struct store *store, const char *text, const struct value *values);
bool sql_row(struct store *store, sqlite3_stmt *statement);
void sql_finish(struct store *store, sqlite3_stmt *statement);

/* The first column of the first row, or 0. */
uint64_t sql_number(struct store *store, sqlite3_stmt *statement);

/* Several statements, with no values. */
void sql_script(struct store *store, const char *script);

void sql_begin_reading(struct store *store);
void sql_begin_writing(struct store *store);
bool sql_end(struct store *store, struct error *error);

/* Folds the write-ahead log into the database and cuts it, unless a reader holds that up. */
void sql_checkpoint(struct store *store);

void sql_release(struct store *store);

uint64_t column_number(sqlite3_stmt *row, int column);
struct hash column_hash(sqlite3_stmt *row, int column);
struct bytes column_bytes(sqlite3_stmt *row, int column); /* Valid until the next step. */
const char *column_text(struct arena *arena, sqlite3_stmt *row, int column);
