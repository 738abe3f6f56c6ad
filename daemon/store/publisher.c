#include "daemon/store/publisher.h"

#include "daemon/store/handovers.h"
#include "daemon/store/use_log.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/size.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#define NEW_ANSWER_NAME "answer.new"
#define MAX_HOT_BYTES MIB /* What one answer counts toward the hot limit at most. */
#define SHRINK_ANSWERS 64
#define MAX_LOG_BYTES (4 * MIB)

/* The answers get this fraction of the store's limit at most, and so does the use log. */
#define ANSWERS_DIVISOR 8
#define LOG_DIVISOR 64

struct publisher {
    const char *store_folder, *folder;
    int folder_fd;
    struct use_log log;
    struct handovers handovers;
    bool active;      /* The log is locked, so clients trust the answers. */
    bool needs_reset; /* The folder may hold answers that are untrue. */
    bool measured;    /* `bytes` is known. */
    bool invalidated; /* The current piece of work has changed an answer. */
    uint64_t bytes, hot_bytes;
    uint64_t data_version; /* SQLite's, at the last check. It is 0 before the first check. */
};

/* Where an answer is. `place` is the user whose handover has it, or else IN_FOLDER. */
struct answer_address {
    struct hash name;
    uid_t place;
};
#define IN_FOLDER OWNER_SHARED

static const char schema[] =
    "DROP TABLE IF EXISTS published;"
    "CREATE TABLE published ("
    "  name BLOB NOT NULL, place INTEGER NOT NULL, key BLOB NOT NULL, digest BLOB NOT NULL,"
    "  label TEXT NOT NULL, bytes INTEGER NOT NULL, used INTEGER NOT NULL, owner INTEGER NOT NULL,"
    "  PRIMARY KEY (place, name)) WITHOUT ROWID;"
    "CREATE INDEX published_by_key ON published (key);"
    "CREATE INDEX published_by_digest ON published (digest);"
    "CREATE INDEX published_by_label ON published (label) WHERE label != '';"
    "CREATE INDEX published_by_use ON published (used);";

static bool is_active(const struct store *store)
{
    return store->publisher && store->publisher->active;
}

static bool folder_open(struct publisher *publisher)
{
    struct stat status;
    int fd = open(publisher->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW);
    if (fd >= 0 && (fstat(fd, &status) != 0 || status.st_uid != geteuid())) {
        close(fd);
        fd = -1;
    }
    publisher->folder_fd = fd;
    return fd >= 0;
}

/* If SQLite left its write-ahead log, a power cut may have lost the row of an answer. */
void publisher_start(struct store *store)
{
    struct arena *arena = &store->arena;
    struct publisher *publisher = store->publisher = arena_new(arena, 1, sizeof *publisher);
    publisher->store_folder = path_folder(arena, store->file);
    publisher->folder = arena_format(arena, "%s/" PUBLISHED_FOLDER_NAME, publisher->store_folder);
    publisher->log = (struct use_log){.fd = -1, .former_fd = -1};
    if (!folder_open(publisher))
        return;
    uint64_t stamp = published_store_stamp(publisher->store_folder);
    publisher->active = use_log_open(&publisher->log, publisher->folder_fd) && stamp &&
                        stamp == publisher->log.header.store_stamp &&
                        access(arena_format(arena, "%s-wal", store->file), F_OK) != 0 &&
                        use_log_lock(&publisher->log);
    publisher->needs_reset = !publisher->active;
}

static void files_close(struct publisher *publisher)
{
    use_log_close(&publisher->log);
    handovers_close(&publisher->handovers);
    if (publisher->folder_fd >= 0)
        close(publisher->folder_fd);
    publisher->folder_fd = -1;
}

static void header_update(struct store *store)
{
    struct publisher *publisher = store->publisher;
    struct use_log_header header = publisher->log.header;
    header.store_stamp = published_store_stamp(publisher->store_folder);
    header.capacity = share_of(store->limit, LOG_DIVISOR, MAX_LOG_BYTES);
    use_log_update(&publisher->log, header);
}

void publisher_stop(struct store *store)
{
    if (is_active(store))
        header_update(store);
    if (store->publisher)
        files_close(store->publisher);
}

/* Makes clients distrust every answer at once, even in a folder where nothing can be deleted. */
static void answers_void(struct publisher *publisher)
{
    struct use_log_header header = publisher->log.header;
    header.epoch = header.store_stamp = 0;
    if (publisher->log.fd >= 0)
        use_log_update(&publisher->log, header);
    handovers_close(&publisher->handovers);
    publisher->active = false;
    publisher->needs_reset = true;
}

void publisher_check(struct store *store)
{
    struct publisher *publisher = store->publisher;
    struct error ignored;
    if (!is_active(store) || !store->database)
        return;
    uint64_t version = sql_number(store, QUERY(store, "PRAGMA data_version"));
    if (!sql_end(store, &ignored) ||
        (publisher->data_version && version != publisher->data_version))
        answers_void(publisher);
    publisher->data_version = version;
}

void store_unpublish(struct store *store)
{
    struct publisher *publisher = store->publisher;
    if (!publisher || publisher->folder_fd < 0)
        return;
    answers_void(publisher);
    DIR *listing = fdopendir(openat(publisher->folder_fd, ".", O_RDONLY | O_CLOEXEC));
    for (struct dirent *item; listing && (item = readdir(listing));) {
        store_allow_for(store, 0);
        unlinkat(publisher->folder_fd, item->d_name, 0);
    }
    if (listing)
        closedir(listing);
    files_close(publisher);
    rmdir(publisher->folder);
    publisher->needs_reset = false;
    publisher->invalidated = true;
    publisher->bytes = publisher->hot_bytes = publisher->data_version = 0;
}

static bool publisher_activate(struct store *store, struct error *error)
{
    struct publisher *publisher = store->publisher;
    sql_begin_writing(store);
    sql_script(store, schema);
    if (!sql_end(store, error))
        return false;
    mkdir(publisher->folder, 0700);
    publisher->log.header.label_epoch = publisher->log.header.epoch = clock_date();
    publisher->active = publisher->measured =
        folder_open(publisher) && use_log_replace(&publisher->log, publisher->folder_fd);
    if (publisher->active)
        header_update(store);
    else
        files_close(publisher);
    publisher_check(store);
    return true;
}

static bool answer_unlink(struct publisher *publisher, struct answer_address address)
{
    if (address.place == IN_FOLDER)
        return unlinkat(publisher->folder_fd, hash_format(address.name).text, 0) == 0 ||
               errno == ENOENT;
    const struct user_handover *handover = handover_find(&publisher->handovers, address.place);
    return !handover || answer_file_remove(&handover->answers, address.name);
}

/* Deletes the answers whose names, sizes and places `rows` gives. */
static void answers_delete(struct store *store, sqlite3_stmt *rows)
{
    struct publisher *publisher = store->publisher;
    struct arena arena = {0};
    struct LIST_OF(struct answer_address) addresses = {0};
    while (sql_row(store, rows)) {
        LIST_PUSH(&arena, &addresses, {column_hash(rows, 0), (uid_t)column_number(rows, 2)});
        uint64_t bytes = column_number(rows, 1);
        publisher->bytes -= MIN(bytes, publisher->bytes);
        publisher->hot_bytes -= MIN(MIN(bytes, MAX_HOT_BYTES), publisher->hot_bytes);
    }
    LIST_EACH (address, &addresses) {
        if (!answer_unlink(publisher, *address))
            answers_void(publisher);
        RUN(store, "DELETE FROM published WHERE place = ? AND name = ?", NUMBER(address->place),
            HASH(address->name));
    }
    arena_release(&arena);
}

#define ANSWERS "SELECT name, bytes, place FROM published "

/* Returns true if there may be answers to delete. */
static bool change_note(struct store *store)
{
    if (store->publisher)
        store->publisher->invalidated = true;
    return is_active(store);
}

static void labelled_answers_void(struct publisher *publisher)
{
    struct use_log_header header = publisher->log.header;
    header.label_epoch++;
    use_log_update(&publisher->log, header);
}

void unpublish_entry(struct store *store, uint64_t id)
{
    if (!change_note(store))
        return;
    if (sql_number(store, QUERY(store, "SELECT labels FROM entries WHERE id = ?", NUMBER(id))))
        labelled_answers_void(store->publisher);
    answers_delete(store, QUERY(store,
                                "SELECT published.name, published.bytes, place FROM entries"
                                " CROSS JOIN published USING (key) WHERE id = ? AND entries.owner "
                                "IN (published.owner, ?)",
                                NUMBER(id), NUMBER(OWNER_SHARED)));
}

void unpublish_digest(struct store *store, uid_t owner, struct hash digest)
{
    if (change_note(store))
        answers_delete(store, QUERY(store, ANSWERS "WHERE digest = ? AND ? IN (owner, ?)",
                                    HASH(digest), NUMBER(owner), NUMBER(OWNER_SHARED)));
}

void unpublish_label(struct store *store, const char *label)
{
    if (!change_note(store))
        return;
    if (sql_number(store, QUERY(store, "SELECT 1 FROM labels WHERE owner IN (?, ?) AND name = ?",
                                NUMBER(geteuid()), NUMBER(OWNER_SHARED), TEXT(label))))
        labelled_answers_void(store->publisher);
    answers_delete(store, QUERY(store, ANSWERS "WHERE label = ? AND label != ''", TEXT(label)));
}

static uint64_t answers_limit(const struct store *store)
{
    return share_of(store->limit, ANSWERS_DIVISOR, store->publish_limit);
}

static bool answers_overflow(const struct store *store, uint64_t more)
{
    return store->publisher->bytes + more > answers_limit(store) ||
           store->publisher->hot_bytes + MIN(more, MAX_HOT_BYTES) > store->hot_limit;
}

bool publisher_shrink(struct store *store)
{
    if (!is_active(store) || !store->publisher->bytes)
        return false;
    uint64_t before = store->publisher->bytes;
    answers_delete(store, QUERY(store, ANSWERS "ORDER BY used LIMIT ?", NUMBER(SHRINK_ANSWERS)));
    return store->publisher->bytes && store->publisher->bytes < before;
}

/* Deletes the least recently used answers, until there is room for `more` bytes. */
static void answers_trim(struct store *store, uint64_t more)
{
    struct publisher *publisher = store->publisher;
    for (uint64_t before = UINT64_MAX;
         answers_overflow(store, more) && publisher->bytes < before;) {
        before = publisher->bytes;
        answers_delete(store, QUERY(store, ANSWERS "ORDER BY used LIMIT 1"));
    }
}

static void uses_count(struct store *store)
{
    struct publisher *publisher = store->publisher;
    struct arena arena = {0};
    /* A store that cannot be written loses these counts, as it does others. */
    struct error ignored;
    struct stats_update update = use_log_collect(&publisher->log, &arena);
    handovers_collect(&publisher->handovers, &arena, &update);
    if (update.uses.count && store_stats_write(store, &update, &ignored) && publisher->active) {
        sql_begin_writing(store);
        LIST_EACH (use, &update.uses)
            RUN(store, "UPDATE published SET used = ? WHERE key = ?", NUMBER(use->time),
                HASH(use->key));
        sql_end(store, &ignored);
    }
    arena_release(&arena);
}

static void oldest_handover_end(struct store *store)
{
    struct handovers *handovers = &store->publisher->handovers;
    uid_t user = handovers->items[0].user;
    struct error ignored; /* A row with no answer is only counted for a while. */
    handovers_close_oldest(handovers);
    sql_begin_writing(store);
    answers_delete(store, QUERY(store, ANSWERS "WHERE place = ?", NUMBER(user)));
    sql_end(store, &ignored);
}

void publisher_settle(struct store *store)
{
    struct publisher *publisher = store->publisher;
    if (!publisher || publisher->folder_fd < 0)
        return;
    uses_count(store);
    while (publisher->handovers.count)
        oldest_handover_end(store);
}

void publisher_enter(struct store *store)
{
    struct publisher *publisher = store->publisher;
    struct error ignored;
    if (!publisher || publisher->folder_fd < 0)
        return;
    if (publisher->active && !use_log_is_intact(&publisher->log))
        answers_void(publisher);
    publisher_check(store);
    uses_count(store);
    if (publisher->active && !publisher->measured) {
        publisher->bytes = sql_number(store, QUERY(store, "SELECT sum(bytes) FROM published"));
        publisher->hot_bytes = sql_number(
            store, QUERY(store, "SELECT sum(min(bytes, ?)) FROM published", NUMBER(MAX_HOT_BYTES)));
        publisher->measured = sql_end(store, &ignored);
    }
    if (publisher->needs_reset || !publisher->measured) {
        store_unpublish(store);
        return;
    }

    if (answers_overflow(store, 0)) {
        sql_begin_writing(store);
        answers_trim(store, 0);
        sql_end(store, &ignored);
    }
    if (publisher->log.header.collected > share_of(store->limit, LOG_DIVISOR, MAX_LOG_BYTES) / 2)
        use_log_replace(&publisher->log, publisher->folder_fd);
}

void publisher_leave(struct store *store)
{
    struct publisher *publisher = store->publisher;
    if (!publisher)
        return;
    store->changes += publisher->invalidated;
    publisher->invalidated = false;
    /* After a failed transaction, the rows are back although their files are gone. */
    if (store->health.last_error.status)
        publisher->measured = false;
    if (publisher->active)
        header_update(store);
}

uint64_t publisher_bytes(const struct store *store)
{
    return is_active(store) ? store->publisher->bytes + store->publisher->log.header.collected : 0;
}

uint64_t publisher_share(const struct store *store, uint64_t limit)
{
    return is_active(store) ? share_of(limit, ANSWERS_DIVISOR, store->publisher->bytes) +
                                  share_of(limit, LOG_DIVISOR, MAX_LOG_BYTES)
                            : 0;
}

static void answer_write(struct publisher *publisher, struct answer_address address,
                         struct bytes content)
{
    if (address.place != IN_FOLDER) {
        struct user_handover *handover = handover_find(&publisher->handovers, address.place);
        if (!answer_file_add(&handover->answers, address.name, content))
            answers_void(publisher);
        return;
    }
    int folder = publisher->folder_fd;
    unlinkat(folder, NEW_ANSWER_NAME, 0);
    int fd = openat(folder, NEW_ANSWER_NAME, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return;
    if (!file_write_all(fd, content) ||
        renameat(folder, NEW_ANSWER_NAME, folder, hash_format(address.name).text) != 0)
        unlinkat(folder, NEW_ANSWER_NAME, 0);
    close(fd);
}

bool store_hand_over(struct store *store, uid_t owner, int files[HANDOVER_FILES],
                     struct error *error)
{
    struct publisher *publisher = store->publisher;
    if (publisher && !publisher->active && !publisher->needs_reset &&
        !publisher_activate(store, error))
        return false;
    if (is_active(store) && publisher->handovers.count == MAX_HANDOVERS &&
        !handover_find(&publisher->handovers, owner))
        oldest_handover_end(store);
    const struct user_handover *handover =
        is_active(store) ? handover_open(&publisher->handovers, owner, publisher->folder_fd) : NULL;
    if (!handover)
        return FAIL(error, STATUS_IO, "this kcached cannot publish answers now");
    files[HANDOVER_ANSWERS] = fcntl(handover->answers.read_only_fd, F_DUPFD_CLOEXEC, 0);
    files[HANDOVER_USES] = fcntl(handover->client_end, F_DUPFD_CLOEXEC, 0);
    return true;
}

void store_publish_stat_cache(struct store *store, uid_t owner, const struct stat_cache *stat_cache)
{
    const struct user_handover *handover =
        is_active(store) ? handover_find(&store->publisher->handovers, owner) : NULL;
    if (handover)
        answer_file_set_stat_cache(&handover->answers, stat_cache->query.publish_as,
                                   stat_cache->stat_cache);
}

bool publisher_add(struct store *store, uid_t owner, const struct query *query,
                   const struct answer *answer, struct error *error)
{
    struct publisher *publisher = store->publisher;
    uint64_t bytes = answer->artifact.size + answer->manifest.size + answer->stat_cache.size;
    if (!publisher || publisher->needs_reset || bytes > answers_limit(store) / 4 ||
        (query->is_handed ? !handover_find(&publisher->handovers, owner)
                          : store->options.has_quotas))
        return true;
    if (!publisher->active && !publisher_activate(store, error))
        return false;
    if (!publisher->active)
        return true;

    struct arena arena = {0};
    struct answer_address address = {query->publish_as, query->is_handed ? owner : IN_FOLDER};
    const char *label = *query->label ? query->label : query->publish_label;
    struct published_header header = {.epoch = publisher->log.header.epoch,
                                      .label_epoch = *label ? publisher->log.header.label_epoch : 0,
                                      .name = address.name};
    struct bytes content = published_encode(&arena, header, answer);
    bytes = roundup(content.size, PUBLISHED_BLOCK_BYTES);
    sql_begin_writing(store);
    answers_delete(store, QUERY(store, ANSWERS "WHERE place = ? AND name = ?",
                                NUMBER(address.place), HASH(address.name)));
    answers_trim(store, bytes);
    RUN(store, "INSERT INTO published VALUES (?, ?, ?, ?, ?, ?, ?, ?)", HASH(address.name),
        NUMBER(address.place), HASH(answer->key), HASH(query->digest), TEXT(label), NUMBER(bytes),
        NUMBER(clock_date()), NUMBER(owner));
    bool recorded = sql_end(store, error);
    if (recorded && publisher->active) {
        publisher->bytes += bytes;
        publisher->hot_bytes += MIN(bytes, MAX_HOT_BYTES);
        store_allow_for(store, bytes);
        answer_write(publisher, address, content);
    }
    arena_release(&arena);
    return recorded;
}
