#include "daemon/state/stats.h"

#include "daemon/log.h"
#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "proto/limits.h"

#include <stdlib.h>
#include <uthash.h>

#define FLUSH_MILLISECONDS 1000
#define MOST_MEMO_BYTES (8 * MIB)

/* Where in a page's accounts one entry, or one counter, is. */
struct line {
    struct line_key {
        uint32_t owner, is_counter;
        struct hash subject;
    } key;
    size_t index;
    UT_hash_handle hh;
};

/* All that has happened since the last flush. */
struct page {
    struct task task;
    struct ledger *ledger;
    struct arena arena;
    struct accounts accounts;
    struct line *lines;
    size_t memo_bytes;
    struct hashes evicted;
};

static void on_timer(uv_timer_t *timer)
{
    /* Behind a slow disk, one page grows rather than many pile up. */
    struct ledger *ledger = timer->data;
    if (ledger->writing)
        uv_timer_start(timer, on_timer, FLUSH_MILLISECONDS, 0);
    else
        ledger_flush(ledger);
}

static struct page *page_get(struct ledger *ledger)
{
    if (!ledger->page) {
        ledger->page = memory_new(sizeof *ledger->page);
        uv_timer_start(&ledger->timer, on_timer, FLUSH_MILLISECONDS, 0);
    }
    return ledger->page;
}

/* The subject's index in its list. A new subject gets `next`, and the caller adds the item. */
static size_t line_index(struct page *page, struct line_key key, size_t next)
{
    struct line *line;
    HASH_FIND(hh, page->lines, &key, sizeof key, line);
    if (!line) {
        line = arena_new(&page->arena, 1, sizeof *line);
        line->key = key;
        line->index = next;
        HASH_ADD(hh, page->lines, key, sizeof key, line);
    }
    return line->index;
}

static struct entry_use *use_get(struct ledger *ledger, uid_t owner, struct hash key)
{
    struct page *page = page_get(ledger);
    struct entry_uses *uses = &page->accounts.uses;
    size_t index = line_index(page, (struct line_key){owner, false, key}, uses->count);
    if (index == uses->count)
        LIST_PUSH(&page->arena, uses, {.owner = owner, .key = key});
    return &uses->items[index];
}

static void counter_add(struct ledger *ledger, uid_t owner, const char *name, int64_t amount)
{
    struct page *page = page_get(ledger);
    struct counter_changes *changes = &page->accounts.changes;
    size_t index = line_index(page, (struct line_key){owner, true, hash_of(bytes_of_text(name))},
                              changes->count);
    if (index == changes->count)
        LIST_PUSH(&page->arena, changes, {.owner = owner, .name = arena_text(&page->arena, name)});
    changes->items[index].amount += amount;
}

void ledger_hit(struct ledger *ledger, uid_t owner, struct hash key, uint64_t outcome, int amount)
{
    struct entry_use *use = use_get(ledger, owner, key);
    use->hits += amount;
    use->time = amount > 0 ? clock_date() : use->hits > 0 ? use->time : 0;
    if (outcome == OUTCOME_SEED || outcome == OUTCOME_REMOTE)
        ledger_count_by(ledger, owner, COUNTER_HITS, outcome == OUTCOME_SEED ? "seed" : "remote",
                        amount);
    else
        counter_add(ledger, owner, counter_table[COUNTER_HITS].name, amount);
}

void ledger_count_by(struct ledger *ledger, uid_t owner, enum counter_id id, const char *kind,
                     int amount)
{
    char both[48];
    snprintf(both, sizeof both, "%s.%s", counter_table[id].name, counter_kind_check(kind));
    counter_add(ledger, owner, counter_table[id].name, amount);
    counter_add(ledger, owner, both, amount);
}

void ledger_count(struct ledger *ledger, uid_t owner, enum counter_id id)
{
    counter_add(ledger, owner, counter_table[id].name, 1);
}

void ledger_memo(struct ledger *ledger, uid_t owner, struct hash key, struct bytes memo)
{
    /* Memos are disposable, and a client may send any number. */
    if ((page_get(ledger)->memo_bytes += memo.size + sizeof(struct line)) > MOST_MEMO_BYTES)
        return;
    struct entry_use *use = use_get(ledger, owner, key);
    if (memo.size && use->memo.size == memo.size)
        memcpy((uint8_t *)use->memo.data, memo.data, memo.size);
    else
        use->memo = arena_copy(&ledger->page->arena, memo);
}

static bool page_write(struct task *task, struct store *store, struct error *error)
{
    struct page *page = CONTAINER_OF(task, struct page, task);
    return store_account(store, &page->accounts, error) &&
           store_trim(store, &page->arena, &page->evicted, error);
}

static void on_page_written(struct task *task, const struct error *error)
{
    struct page *page = CONTAINER_OF(task, struct page, task);
    page->ledger->writing--;
    if (error && !page->ledger->failing)
        log_line(LOG_WARNING, "statistics were lost: %s", error->text);
    page->ledger->failing = error;
    hot_forget(page->ledger->hot, &page->evicted);
    arena_release(&page->arena);
    free(page);
}

void ledger_flush(struct ledger *ledger)
{
    struct page *page = ledger->page;
    if (!page)
        return;
    ledger->page = NULL;
    uv_timer_stop(&ledger->timer);

    HASH_CLEAR(hh, page->lines);
    ledger->writing++;
    page->ledger = ledger;
    page->task = (struct task){.work = page_write, .done = on_page_written};
    lane_submit(ledger->writer, &page->task);
}

void ledger_start(struct ledger *ledger, uv_loop_t *loop, struct lane *writer, struct hot *hot)
{
    *ledger = (struct ledger){.writer = writer, .hot = hot};
    uv_timer_init(loop, &ledger->timer);
    ledger->timer.data = ledger;
}

void ledger_open_page(struct ledger *ledger)
{
    page_get(ledger);
}

void ledger_stop(struct ledger *ledger)
{
    ledger_flush(ledger);
    uv_close((uv_handle_t *)&ledger->timer, NULL);
}
