#include "cli/bundle.h"

#include "cli/output/print.h"
#include "proto/stripping.h"
#include "proto/variables.h"

#include <strings.h>
#include <sys/stat.h>

/* A bundle is an SQLite file whose header has BUNDLE_MAGIC as its application ID. */
#define APPLICATION_ID_OFFSET 68
#define BUNDLE_MAGIC "kcab"

static int strip_flag_parse(struct command *command, uint64_t *lacks)
{
    static const struct {
        const char *name;
        uint64_t lacks;
    } parts[] = {{"source", STRIPPED_SOURCE | STRIPPED_HEADERS},
                 {"sources", STRIPPED_SOURCE | STRIPPED_HEADERS},
                 {"ptx", STRIPPED_PTX},
                 {"logs", STRIPPED_LOG},
                 {"log", STRIPPED_LOG}};
    LIST_EACH (name, &command->arguments.values[FLAG_STRIP]) {
        size_t i = 0;
        while (i < COUNT_OF(parts) && strcasecmp(*name, parts[i].name) != 0)
            i++;
        if (i == COUNT_OF(parts))
            return output_usage(command, "--strip takes any of source,ptx,logs, not '%s'", *name);
        *lacks |= parts[i].lacks;
    }
    return EXIT_OK;
}

bool file_is_bundle(const char *path)
{
    struct stat status;
    char head[APPLICATION_ID_OFFSET + sizeof BUNDLE_MAGIC] = "";
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
    bool is_bundle = file && fread(head, sizeof head - 1, 1, file) &&
                     text_equal(head + APPLICATION_ID_OFFSET, BUNDLE_MAGIC);
    if (file)
        fclose(file);
    return is_bundle;
}

bool path_names_bundle(const char *path)
{
    return file_is_bundle(path) || (text_ends_with(path, ".kcache") && !strpbrk(path, "*?["));
}

/* Only a missing file, an empty file or another bundle may be overwritten. */
static bool path_is_replaceable(const char *path)
{
    struct stat status;
    return stat(path, &status) != 0 || (S_ISREG(status.st_mode) && !status.st_size) ||
           file_is_bundle(path);
}

int bundle_begin(struct bundle *bundle, struct command *command, const char *path,
                 struct recipe recipe)
{
    struct error error;
    *bundle = (struct bundle){command, path_resolve(&command->arena, path), recipe};
    int status = strip_flag_parse(command, &bundle->lacks);
    if (status != EXIT_OK)
        return status;
    if (text_equal(path, "-"))
        return output_usage(command, "a bundle cannot go to stdout: name a file");
    if (!path_is_replaceable(path))
        return output_usage(
            command, "%s is there already, and is not a bundle: remove it, or name another", path);
    bundle->connection = connection_to_bundle(command->client, bundle->path, true, &error);
    return bundle->connection ? EXIT_OK : output_error(&error);
}

/* A label needs no manifest, so a labelled entry can go without the variable's hash. */
static bool variables_withhold(struct bundle *bundle, struct arena *arena,
                               const struct texts *labels, struct packed_entry *packed,
                               struct error *error)
{
    struct artifact artifact;
    if (!record_decode(arena, &artifact_schema, packed->artifact, &artifact, error))
        return false;
    if (manifest_check_variables(arena, packed->manifest,
                                 bundle->command->client->settings.public_variables, artifact.name,
                                 error))
        return true;
    if (error->status != STATUS_UNTRACKED || !labels->count)
        return false;
    output_warning("the bundle serves @%s only by its label: %s", labels->items[0], error->text);
    return packed_entry_make_label_only(arena, packed, error);
}

static void unsigned_count(struct bundle *bundle, const struct packed_entry *packed)
{
    bool is_trusted = packed->provenance.is_trusted;
    LIST_EACH (label, &packed->labels)
        is_trusted &= label_provenance(packed, *label).is_trusted;
    bundle->not_signed += !is_trusted && *bundle->command->client->settings.signing_key;
}

/* The entry may have come from another place than the one that listed its labels, because that
 * place's copy is not trusted. A label that nothing is known of would count as the user's own. */
static struct texts labels_known(struct arena *arena, const struct texts *labels,
                                 const struct packed_entry *packed)
{
    struct texts known = {0};
    LIST_EACH (label, labels)
        if (texts_contain(&packed->labels, *label))
            LIST_PUSH(arena, &known, *label);
        else
            output_warning(
                "@%s was left out, because its own copy of the entry is untrusted or gone", *label);
    return known;
}

bool bundle_add(struct bundle *bundle, struct arena *arena, struct hash key,
                const struct texts *labels, struct packed_entry *packed, struct error *error)
{
    struct report report;
    if (!connection_call(bundle->connection->client, ROUTE_SHARED, MESSAGE_PACK,
                         &(struct pack){key, bundle->lacks & STRIPPED_HEADERS}, arena,
                         MESSAGE_PACKED_ENTRY, packed, error) ||
        (bundle->lacks && !packed_entry_strip(arena, packed, bundle->lacks, error)) ||
        !variables_withhold(bundle, arena, labels, packed, error))
        return false;
    packed->labels = bundle->has_new_labels ? *labels : labels_known(arena, labels, packed);
    packed->library = NULL;
    if (bundle->has_new_labels)
        packed->label_provenances.count = 0;
    unsigned_count(bundle, packed);
    if (!connection_request(bundle->connection, MESSAGE_PUT, packed, arena, MESSAGE_REPORT, &report,
                            error))
        return false;
    bundle->entries += report.entries;
    return true;
}

bool bundle_check(struct bundle *bundle, struct error *error)
{
    if (!path_is_replaceable(bundle->path))
        return FAIL(error, STATUS_INVALID, "%s has appeared, and is not a bundle", bundle->path);
    return !file_is_bundle(bundle->path) ||
           flag_is_set(&bundle->command->arguments, FLAG_REPLACE) ||
           overwrite_check(bundle->command, bundle->path, bundle->connection, bundle->recipe,
                           error);
}

bool bundle_finish(struct bundle *bundle, struct error *error)
{
    if (bundle->not_signed)
        output_warning("this machine signs only what it has made or verified, so it did not sign "
                       "%s: %s",
                       text_of_entries(&bundle->command->arena, bundle->not_signed),
                       *bundle->command->client->settings.trusted_keys
                           ? "build each again here, with its label"
                           : "set KCACHE_TRUSTED_KEYS here too, and run the build again");
    return connection_request(bundle->connection, MESSAGE_FINISH_BUNDLE,
                              &(struct bundle_end){recipe_number(bundle->recipe)},
                              &bundle->connection->arena, MESSAGE_DONE, &(struct nothing){0},
                              error);
}

void bundle_release(struct bundle *bundle)
{
    struct error ignored; /* The daemon's only reply is to close the connection. */
    if (bundle->connection)
        connection_request(bundle->connection, MESSAGE_STOP, NULL, &bundle->connection->arena,
                           MESSAGE_DONE, &(struct nothing){0}, &ignored);
    connections_free(bundle->connection);
}

struct connection *bundle_verify(struct command *command, const char *path, bool signatures,
                                 struct report *report, struct error *error)
{
    struct connection *bundle = connection_to_bundle(command->client, path, false, error);
    if (!bundle || connection_request(bundle, MESSAGE_VERIFY_REQUEST,
                                      &(struct verify_request){.signatures = signatures},
                                      &command->arena, MESSAGE_REPORT, report, error))
        return bundle;
    connections_free(bundle);
    return NULL;
}
