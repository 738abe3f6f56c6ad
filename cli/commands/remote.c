/* kcache remote: lists the remote's entries, evicts them, or uploads the store's. */
#include "cli/entry_lookup.h"
#include "cli/output/print.h"
#include "cli/selection.h"
#include "lib/base/clock.h"

#define PUSH_WINDOW 32

static bool remote_ask(struct command *command, const struct remote_request *request,
                       struct remote_reply *reply, struct error *error)
{
    return connection_call(command->client, ROUTE_PRIVATE, MESSAGE_REMOTE_REQUEST, request,
                           &command->arena, MESSAGE_REMOTE_REPLY, reply, error);
}

static void entry_print(bool json, const struct summary *entry, uint64_t now)
{
    if (json) {
        output_json(json_pack("{ss so so so ss ss so}", "key", hash_format(entry->key).text, "name",
                              json_text(*entry->name ? entry->name : NULL), "arch",
                              json_text(*entry->arch ? entry->arch : NULL), "bytes",
                              json_count(entry->bytes), "created",
                              printable_date(entry->created).text, "used",
                              printable_date(entry->used).text, "signer",
                              json_text(*entry->signer ? entry->signer : NULL)));
        return;
    }
    struct arena arena = {0};
    const char *used = text_of_age(&arena, entry->used, now);
    printf("%.*s  %-11s %10s  %-13s %s", SHORT_KEY_DIGITS, hash_format(entry->key).text,
           *entry->arch ? printable_line(&arena, entry->arch) : "-",
           text_of_bytes(&arena, entry->bytes), used,
           *entry->name ? printable_line(&arena, entry->name) : "-");
    if (*entry->signer)
        printf(" (signed by %s)", signer_abbreviate(&arena, entry->signer));
    putchar('\n');
    arena_release(&arena);
}

static void entries_print(const struct command *command, const struct summaries *entries)
{
    if (entries->count && !command->json)
        printf("%-*s  %-11s %10s  %-13s NAME\n", SHORT_KEY_DIGITS, "KEY", "ARCH", "SIZE", "USED");
    uint64_t now = clock_date();
    LIST_EACH (entry, entries)
        entry_print(command->json, entry, now);
}

static int remote_ls(struct command *command)
{
    struct remote_reply reply;
    struct error error;
    if (!remote_ask(command, &(struct remote_request){REMOTE_LIST}, &reply, &error))
        return output_error(&error);
    entries_print(command, &reply.listing.entries);
    if (!command->json)
        printf("%s, and %s in all\n", text_of_entries(&command->arena, reply.listing.entries.count),
               text_of_bytes(&command->arena, reply.bytes));
    return EXIT_OK;
}

static int remote_gc(struct command *command)
{
    struct arena *arena = &command->arena;
    struct remote_request request = {REMOTE_GC};
    struct remote_reply reply;
    struct error error;
    int status = gc_flags_parse(command, &request.gc);
    if (status != EXIT_OK)
        return status;
    if (!remote_ask(command, &request, &reply, &error))
        return output_error(&error);
    const struct summaries *entries = &reply.listing.entries;
    uint64_t bytes = 0;
    LIST_EACH (entry, entries)
        bytes += entry->bytes;
    if (command->json) {
        output_json(json_pack("{so so so sb}", "removed", json_count(entries->count), "bytes",
                              json_count(bytes), "kept_bytes", json_count(reply.bytes), "dry_run",
                              request.gc.is_dry_run));
        return EXIT_OK;
    }
    if (request.gc.is_dry_run)
        entries_print(command, entries);
    printf("%s %s, %s, which leaves %s\n", request.gc.is_dry_run ? "would remove" : "removed",
           text_of_entries(arena, entries->count), text_of_bytes(arena, bytes),
           text_of_bytes(arena, reply.bytes));
    return EXIT_OK;
}

/* Returns how many of the uploads succeeded. Each error is printed unless it repeats the last one.
 */
static size_t selection_push(struct command *command, struct connection *connection,
                             const struct selection *selection)
{
    size_t pushed = 0;
    struct error last = {0};
    for (size_t sent = 0, ended = 0; ended < selection->count; ended++) {
        for (; sent < selection->count && sent < ended + PUSH_WINDOW; sent++) {
            const struct summary *entry = selection->items[sent].summary;
            channel_send(&connection->channel, MESSAGE_UPLOAD, 0,
                         &(struct upload){entry->key, entry->arch});
        }
        struct error error;
        if (connection_await(connection, 0, &command->arena, MESSAGE_DONE, &(struct nothing){0},
                             &error)) {
            pushed++;
            continue;
        }
        if (!text_equal(error.text, last.text))
            output_error(&error);
        last = error;
        if (error.status != STATUS_IO)
            break;
    }
    return pushed;
}

static int remote_push(struct command *command)
{
    struct selection selection = {0};
    struct error error;
    int status = selection_make(command, &selection);
    if (status != EXIT_OK)
        return status;
    struct connection *connection = connection_take(command->client, ROUTE_SHARED, 0, &error);
    if (!connection)
        return output_error(&error);
    size_t pushed = selection_push(command, connection, &selection);
    connections_free(connection);
    if (command->json)
        output_json(json_pack("{so so}", "pushed", json_count(pushed), "failed",
                              json_count(selection.count - pushed)));
    else
        printf("pushed %s\n", text_of_entries(&command->arena, pushed));
    return pushed == selection.count ? EXIT_OK : EXIT_FAILED;
}

int remote_run(struct command *command)
{
    static const struct {
        const char *name;
        int (*run)(struct command *command);
        uint64_t flags;
    } verbs[] = {{"ls", remote_ls, 0},
                 {"gc", remote_gc, TAKES(MAX_SIZE) | TAKES(MAX_AGE) | TAKES(DRY_RUN)},
                 {"push", remote_push, TAKES(ARCH) | TAKES(LABEL) | TAKES(TAG) | TAKES(ALL)}};
    const char *name = command->arguments.operands.items[0];
    const struct remote_config *remote = &command->client->remote;
    size_t chosen = 0;
    while (chosen < COUNT_OF(verbs) && !text_equal(verbs[chosen].name, name))
        chosen++;
    if (chosen == COUNT_OF(verbs))
        return output_usage(command, "remote takes ls, gc or push, not '%s'", name);
    for (size_t other = 0; other < COUNT_OF(verbs); other++)
        for (enum flag flag = 0; flag < FLAG_COUNT; flag++)
            if (other != chosen && verbs[other].flags >> flag & 1 &&
                flag_is_set(&command->arguments, flag))
                return output_usage(command, "--%s is for `kcache remote %s`", flag_name(flag),
                                    verbs[other].name);

    struct error error;
    bool writes = verbs[chosen].flags && !flag_is_set(&command->arguments, FLAG_DRY_RUN);
    if (!*remote->address)
        error_set(&error, STATUS_INVALID, "there is no remote: set KCACHE_REMOTE");
    else if (writes && remote->read_only)
        error_set(&error, STATUS_INVALID, "KCACHE_REMOTE_READ_ONLY forbids changing %s",
                  remote->address);
    else
        return verbs[chosen].run(command);
    return output_error(&error);
}
