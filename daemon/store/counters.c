/* Reads the counters, and starts them again. */
#include "proto/counters.h"
#include "daemon/store/lifecycle.h"

bool store_counters(struct store *store, struct arena *arena, uid_t owner, bool whole,
                    struct counters *counters, struct error *error)
{
    *counters = (struct counters){0};
    sql_begin_reading(store);
    sqlite3_stmt *row =
        QUERY(store,
              "SELECT name, sum(value) FROM counters WHERE (owner = ? OR ?) AND value > 0"
              " GROUP BY name ORDER BY name",
              NUMBER(owner), NUMBER(whole));
    while (sql_row(store, row))
        LIST_PUSH(arena, &counters->list, {column_text(arena, row, 0), column_number(row, 1)});
    LIST_PUSH(arena, &counters->list,
              {counter_table[COUNTER_DISK_BYTES].name, store_disk_bytes(store)});
    LIST_PUSH(arena, &counters->list, {counter_table[COUNTER_MAX_BYTES].name, store->first->limit});
    return sql_end(store, error);
}

bool store_counters_zero(struct store *store, uid_t owner, struct error *error)
{
    sql_begin_writing(store);
    for (enum counter_id id = 0; id <= COUNTER_LAST_EVENT; id++)
        RUN(store, "DELETE FROM counters WHERE owner = ?1 AND (name = ?2 OR name GLOB ?2 || '.*')",
            NUMBER(owner), TEXT(counter_table[id].name));
    return sql_end(store, error);
}
