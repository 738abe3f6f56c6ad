#include "daemon/store/database.h"

#include "daemon/store/schema.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define DAMAGED_DB_PREFIX "damaged-"
#define DAMAGED_DB_SUFFIX ".db"
#define STEPS_PER_HEARTBEAT 10000

static const char *const suffixes[] = {"", "-wal", "-shm"};

static bool file_stat(const struct store *store, const char *suffix, struct stat *status)
{
    char path[PATH_MAX];
    return store->file && snprintf(path, sizeof path, "%s%s", store->file, suffix) > 0 &&
           stat(path, status) == 0;
}

uint64_t store_file_bytes(const struct store *store, const char *suffix)
{
    struct stat status;
    return file_stat(store, suffix, &status) ? (uint64_t)status.st_size : 0;
}

uint64_t database_bytes(const struct store *store)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        bytes += store_file_bytes(store, suffixes[i]);
    return bytes;
}

static uint64_t identity_compute(const struct store *store)
{
    struct stat status;
    if (store->options.role == STORE_BUNDLE)
        return file_stat(store, "", &status) ? file_stat_hash(&status) : 0;
    uint64_t inodes[COUNT_OF(suffixes)] = {0};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        if (file_stat(store, suffixes[i], &status))
            inodes[i] = status.st_ino;
    return hash_short_of(bytes_of(inodes, sizeof inodes));
}

bool store_is_current(const struct store *store)
{
    return store->database && store->identity == identity_compute(store);
}

/* Returns a URI that opens `path` as immutable, which a plain path cannot request. SQLite takes no
 * locks on an immutable database, and creates no files beside it. */
static const char *uri_make(struct arena *arena, const char *path)
{
    struct buffer uri = {0};
    buffer_append_text(&uri, "file://");
    for (const unsigned char *character = (const unsigned char *)path; *character; character++)
        buffer_append_text(
            &uri, arena_format(arena, isalnum(*character) || *character == '/' ? "%c" : "%%%02x",
                               *character));
    buffer_append_text(&uri, "?immutable=1");
    return buffer_finish_text(&uri, arena);
}

static int on_progress(void *argument)
{
    struct store *store = argument;
    store_allow_for(store, 0);
    return 0;
}

void database_close(struct store *store)
{
    sql_release(store);
    sqlite3_close(store->database);
    store->database = NULL;
}

void database_close_untouched(struct store *store)
{
    if (store->database)
        sqlite3_db_config(store->database, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    database_close(store);
}

/* Another user may have planted a store, if other users can write to the folder. */
static bool files_are_ours(const struct store *store, struct error *error)
{
    struct stat status;
    for (size_t i = 0; store->options.role == STORE_CACHE && i < COUNT_OF(suffixes); i++)
        if (file_stat(store, suffixes[i], &status) && status.st_uid != geteuid())
            return FAIL(error, STATUS_IO,
                        "it is another user's; set KCACHE_DIR to your own folder");
    return true;
}

static bool database_connect(struct store *store, struct arena *arena, struct error *error)
{
    const char *name = store->file ? store->file : ":memory:";
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
    struct stat status;
    bool exists = file_stat(store, "", &status);
    if (exists ? !S_ISREG(status.st_mode) : store->options.role == STORE_BUNDLE)
        return FAIL(error, STATUS_IO, "%s", exists ? "it is not a file" : error_describe(errno));
    if (store->options.role == STORE_BUNDLE) {
        name = uri_make(arena, name);
        flags = SQLITE_OPEN_READONLY | SQLITE_OPEN_URI;
    }
    int result = sqlite3_open_v2(name, &store->database, flags | SQLITE_OPEN_NOMUTEX, NULL);
    if (result != SQLITE_OK) {
        int cause = sqlite3_system_errno(store->database);
        return FAIL(error, STATUS_IO, "%s", cause ? error_describe(cause) : sqlite3_errstr(result));
    }
    sqlite3_busy_timeout(store->database, BUSY_MILLISECONDS);
    sqlite3_progress_handler(store->database, STEPS_PER_HEARTBEAT, on_progress, store);
    return files_are_ours(store, error) && schema_ready(store, error) &&
           files_are_ours(store, error);
}

void schema_check_if_doubted(struct store *store)
{
    if (store == store->first && atomic_exchange(&store->needs_schema_check, false) &&
        schema_is_damaged(store))
        store->damaged = true;
}

void database_open(struct store *store)
{
    struct arena arena = {0};
    struct error error;
    if (!database_connect(store, &arena, &error)) {
        schema_check_if_doubted(store);
        database_close_untouched(store);
        error_set(&store->closed, STATUS_IO, "cannot open %s: %s",
                  store->file ? store->options.path : "a store", error.text);
    }
    store->health.last_error = store->database ? (struct error){0} : store->closed;
    store->identity = identity_compute(store);
    arena_release(&arena);
}

static bool files_rename(struct arena *arena, const char *from, const char *to)
{
    bool moved = rename(from, to) == 0;
    for (size_t i = 1; moved && i < COUNT_OF(suffixes); i++)
        rename(arena_format(arena, "%s%s", from, suffixes[i]),
               arena_format(arena, "%s%s", to, suffixes[i]));
    return moved;
}

static void damaged_db_find(struct store *store)
{
    struct arena arena = {0};
    const char *folder = path_folder(&arena, store->file);
    const char *newest = "";
    DIR *listing = opendir(folder);
    for (struct dirent *item; listing && (item = readdir(listing));)
        if (text_after(item->d_name, DAMAGED_DB_PREFIX) &&
            text_ends_with(item->d_name, DAMAGED_DB_SUFFIX) && strcmp(item->d_name, newest) > 0)
            newest = arena_text(&arena, item->d_name);
    if (listing)
        closedir(listing);
    snprintf(store->health.damaged_path, sizeof store->health.damaged_path, "%s",
             *newest ? arena_format(&arena, "%s/%s", folder, newest) : "");
    arena_release(&arena);
}

void damaged_db_retire(struct store *store)
{
    struct arena arena = {0};
    const char *path = store->health.damaged_path;
    bool moved = files_rename(&arena, path, arena_format(&arena, "%s.salvaged", path));
    arena_release(&arena);
    damaged_db_find(store);
    if (!moved)
        store->health.damaged_path[0] = '\0';
}

bool cache_database_open(struct store *store)
{
    bool was_damaged = false;
    struct arena arena = {0};
    struct stat status;
    for (int attempt = 0; attempt < 2 && !store->database; attempt++) {
        if (store->damaged) {
            was_damaged = true;
            files_rename(&arena, store->file,
                         arena_format(&arena, "%s/" DAMAGED_DB_PREFIX "%llu" DAMAGED_DB_SUFFIX,
                                      path_folder(&arena, store->file),
                                      (unsigned long long)clock_date()));
        }
        /* SQLite would replay an orphaned write-ahead log into the new database. */
        if (!file_stat(store, "", &status) && errno == ENOENT)
            for (size_t i = 1; i < COUNT_OF(suffixes); i++)
                unlink(arena_format(&arena, "%s%s", store->file, suffixes[i]));
        store->damaged = store->stale = false;
        database_open(store);
    }
    damaged_db_find(store);
    arena_release(&arena);
    return was_damaged;
}
