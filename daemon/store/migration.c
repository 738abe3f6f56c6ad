/* Brings a store of format 1 to format 2, whose tables are the same but for `leftovers`. That table
 * listed the labels that `prewarm -o` had set in the store, which ranked below the daemon's seeds.
 */
#include "daemon/store/labels.h"

struct leftover {
    uid_t owner;
    const char *name, *arch;
};

/* Each leftover that one of the seeds hid is removed, and the others become ordinary labels. So
 * every label gives the same code as before. */
static void hidden_leftovers_remove(struct store *store, const struct texts *seeds)
{
    struct arena arena = {0};
    struct LIST_OF(struct leftover) leftovers = {0};
    sqlite3_stmt *row = QUERY(store, "SELECT owner, name, arch FROM leftovers");
    while (sql_row(store, row))
        LIST_PUSH(&arena, &leftovers,
                  {(uid_t)column_number(row, 0), column_text(&arena, row, 1),
                   column_text(&arena, row, 2)});

    LIST_EACH (path, seeds) {
        struct store *seed =
            store_new(&(struct store_options){.role = STORE_BUNDLE, .path = *path});
        struct error ignored;
        LIST_EACH (label, &leftovers)
            if (sql_number(seed,
                           QUERY(seed,
                                 "SELECT 1 FROM labels WHERE owner = ? AND name = ? AND arch = ?",
                                 NUMBER(OWNER_SHARED), TEXT(label->name), TEXT(label->arch))))
                label_delete(store, label->owner, label->name, label->arch);
        sql_end(seed, &ignored);
        store_free(seed);
    }
    arena_release(&arena);
}

bool store_migrate(struct store *store, const struct texts *seeds, struct error *error)
{
    if (store->options.role != STORE_CACHE || !store->database ||
        !sql_number(store, QUERY(store, "SELECT 1 FROM sqlite_master WHERE name = 'leftovers'")))
        return true;
    sql_begin_writing(store);
    hidden_leftovers_remove(store, seeds);
    sql_script(store, "DROP TABLE leftovers");
    return sql_end(store, error);
}
