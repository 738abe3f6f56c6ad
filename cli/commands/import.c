/* kcache import: checks a bundle, and merges its entries into the store. */
#include "cli/bundle.h"
#include "cli/output/print.h"
#include "cli/store_warnings.h"

/* Lists the labels that the import would take from other entries, with their architectures. */
static bool moves_list(struct command *command, const struct listing *incoming, struct texts *moves,
                       struct error *error)
{
    struct arena *arena = &command->arena;
    LIST_EACH (summary, &incoming->entries) {
        LIST_EACH (label, &summary->labels) {
            struct listing held;
            if (!command_call(command, MESSAGE_LIST,
                              &(struct filter){.label = *label, .arch = summary->arch, .own = true},
                              MESSAGE_LISTING, &held, error))
                return false;
            const struct summary *holder = held.entries.items;
            if (held.entries.count && !hash_equal(holder->key, summary->key))
                LIST_PUSH(arena, moves,
                          arena_format(arena, "@%s for %s, from %.*s", *label, summary->arch,
                                       SHORT_KEY_DIGITS, hash_format(holder->key).text));
        }
    }
    return true;
}

static bool entries_import(struct command *command, struct connection *bundle, uint64_t *added,
                           struct texts *moves, struct error *error)
{
    struct listing listing;
    bool ok = connection_request(bundle, MESSAGE_LIST,
                                 &(struct filter){.order = SORT_CREATED, .reverse = true},
                                 &command->arena, MESSAGE_LISTING, &listing, error) &&
              moves_list(command, &listing, moves, error);
    if (ok && moves->count && !flag_is_set(&command->arguments, FLAG_REPLACE))
        return FAIL(error, STATUS_INVALID,
                    "nothing was imported, because that would move %s%s: --replace allows it",
                    moves->items[0],
                    moves->count > 1
                        ? arena_format(&command->arena, ", and %zu more", moves->count - 1)
                        : "");
    for (size_t i = 0; ok && i < listing.entries.count; i++) {
        struct arena arena = {0};
        struct packed_entry packed;
        struct report report = {0};
        ok = connection_request(bundle, MESSAGE_PACK, &(struct pack){listing.entries.items[i].key},
                                &arena, MESSAGE_PACKED_ENTRY, &packed, error);
        ok = ok && connection_call(command->client, ROUTE_SHARED, MESSAGE_PUT, &packed, &arena,
                                   MESSAGE_REPORT, &report, error);
        *added += report.entries;
        arena_release(&arena);
    }
    return ok;
}

static int bundle_import(struct command *command, const char *path)
{
    struct arena *arena = &command->arena;
    struct report report = {0};
    struct error error;
    uint64_t added = 0;
    struct texts moves = {0};
    struct connection *bundle = bundle_verify(command, path, false, &report, &error);
    bool imported =
        bundle &&
        (!report.faults.count ||
         FAIL(&error, STATUS_IO, "%s is %s, so none of it was imported: %s%s", path,
              report.is_untrusted ? "untrusted" : "damaged",
              report.is_untrusted ? arena_format(arena, "as for entry %.*s, ", SHORT_KEY_DIGITS,
                                                 report.faults.items[0].name)
                                  : "",
              report.faults.items[0].value)) &&
        entries_import(command, bundle, &added, &moves, &error);
    connections_free(bundle);
    if (!imported)
        return output_error(&error);
    if (command->json)
        output_json(json_pack("{so so so so}", "moved", json_texts(&moves), "file", json_text(path),
                              "entries", json_count(report.entries), "added", json_count(added)));
    else
        printf("imported %s from %s, %llu new\n", text_of_entries(arena, report.entries),
               printable_line(arena, path), (unsigned long long)added);
    for (size_t i = 0; !command->json && i < moves.count; i++)
        printf("moved %s\n", printable_line(arena, moves.items[i]));
    return EXIT_OK;
}

int import_run(struct command *command)
{
    int status = EXIT_OK;
    uint64_t evictions = evictions_count(command);
    LIST_EACH (path, &command->arguments.operands)
        status = exit_combine(status, bundle_import(command, *path));
    store_warnings_print(command, evictions);
    return status;
}
