#include "proto/messages.h"

#include "proto/limits.h"

#define MOST_REJECTIONS ((size_t)4096)
#define MOST_ENTRIES ((size_t)10000000)
#define MOST_COUNTERS ((size_t)4096)
#define MOST_NAMES ((size_t)256)
#define MOST_WORKERS ((size_t)4096)

const struct schema nothing_schema = {"nothing", sizeof(struct nothing), (struct field[1]){{0}}, 0};

/* clang-format off */
SCHEMA(site,
    ONE(site, 1, TEXT, address),
    ONE(site, 2, FLAG, read_only),
    ONE(site, 3, TEXT, token),
    ONE(site, 4, TEXT, credentials),
    ONE(site, 5, NUMBER, fetch_milliseconds),
    ONE(site, 6, NUMBER, drain_milliseconds),
    MANY_RECORDS(site, 7, pair, environment, MOST_NAMES));

SCHEMA(hello,
    ONE(hello, 1, NUMBER, version),
    MANY(hello, 2, TEXT, seeds, LIMIT_SEEDS),
    ONE_RECORD(hello, 3, site, site),
    ONE(hello, 128, FLAG, shared));

SCHEMA(resource_limit,
    ONE(resource_limit, 1, NUMBER, resource),
    ONE(resource_limit, 2, NUMBER, value));

SCHEMA(inheritance,
    MANY_RECORDS(inheritance, 1, resource_limit, limits, MOST_NAMES),
    ONE(inheritance, 2, NUMBER, niceness),
    ONE(inheritance, 3, NUMBER, mounts));

SCHEMA(welcome,
    ONE(welcome, 1, NUMBER, version),
    MANY(welcome, 2, TEXT, builds, MOST_NAMES),
    MANY_RECORDS(welcome, 3, pair, settings, MOST_NAMES),
    ONE_RECORD(welcome, 4, inheritance, inheritance),
    ONE(welcome, 5, FLAG, on_demand));

SCHEMA(file_check,
    MANY(file_check, 1, TEXT, paths, MOST_NAMES),
    MANY(file_check, 2, NUMBER, ids, MOST_NAMES));

SCHEMA(ping,
    ONE(ping, 1, FLAG, deep));

SCHEMA(failure,
    ONE(failure, 1, NUMBER, status),
    ONE(failure, 2, TEXT, text),
    ONE(failure, 3, TEXT, log),
    ONE(failure, 4, NUMBER, log_padding));

SCHEMA(query,
    ONE(query, 1, HASH, digest),
    ONE(query, 2, TEXT, arch),
    ONE(query, 3, TEXT, build),
    ONE(query, 4, FLAG, native),
    ONE(query, 5, FLAG, any_build),
    ONE(query, 6, NUMBER, purpose),
    ONE(query, 128, TEXT, label),
    ONE(query, 129, FLAG, seeds_only));

SCHEMA(rejection,
    ONE(rejection, 1, HASH, key),
    ONE_RECORD(rejection, 2, dependency, seen));

SCHEMA(submission,
    ONE_RECORD(submission, 1, query, query),
    ONE(submission, 2, BYTES, request),
    ONE(submission, 3, NUMBER, mode),
    ONE(submission, 4, TEXT, library),
    ONE(submission, 5, TEXT, builtins),
    ONE(submission, 6, NUMBER, timeout_milliseconds),
    ONE(submission, 7, TEXT, origin),
    MANY_RECORDS(submission, 8, rejection, rejections, MOST_REJECTIONS),
    ONE(submission, 9, HASH, retract),
    ONE(submission, 10, FLAG, counted),
    ONE_RECORD(submission, 11, pair, cause),
    ONE(submission, 12, FLAG, compatible),
    MANY(submission, 13, BYTES, inputs, LIMIT_INPUTS),
    ONE(submission, 14, NUMBER, retract_outcome),
    ONE(submission, 15, TEXT, label),
    ONE(submission, 16, FLAG, background),
    ONE(submission, 17, NUMBER, memory_bytes),
    ONE(submission, 18, FLAG, leftover));

SCHEMA(answer,
    ONE(answer, 1, NUMBER, outcome),
    ONE(answer, 2, HASH, key),
    ONE(answer, 3, BYTES, artifact),
    ONE(answer, 4, BYTES, manifest),
    ONE(answer, 5, BYTES, memo),
    ONE_RECORD(answer, 6, failure, failure),
    MANY_RECORDS(answer, 7, pair, reasons, MOST_REASONS),
    ONE(answer, 8, HASH, nearest),
    ONE(answer, 9, TEXT, unstored),
    ONE(answer, 10, FLAG, foreign),
    ONE(answer, 11, TEXT, confinement),
    ONE(answer, 12, TEXT, place),
    ONE(answer, 13, TEXT, hidden_place),
    ONE(answer, 14, FLAG, leftover));

SCHEMA(ask,
    ONE(ask, 1, TEXT, path),
    ONE(ask, 2, BYTES, manifest),
    ONE(ask, 3, BYTES, memo));

SCHEMA(supply,
    ONE(supply, 1, NUMBER, kind),
    ONE(supply, 2, BYTES, content),
    ONE(supply, 3, NUMBER, device),
    ONE(supply, 4, NUMBER, inode),
    ONE(supply, 5, NUMBER, signature),
    ONE_RECORD(supply, 6, failure, failure),
    ONE(supply, 7, FLAG, unchanged));

SCHEMA(memo,
    ONE_RECORD(memo, 1, query, query),
    ONE(memo, 2, HASH, key),
    ONE(memo, 3, BYTES, memo));

SCHEMA(product,
    ONE_RECORD(product, 1, answer, answer),
    MANY(product, 2, BYTES, inputs, LIMIT_HEADERS),
    ONE(product, 3, FLAG, last),
    ONE(product, 4, FLAG, precompiled),
    ONE(product, 5, FLAG, precious));

SCHEMA(filter,
    ONE(filter, 128, TEXT, key_prefix),
    ONE(filter, 129, TEXT, name_pattern),
    ONE(filter, 130, TEXT, arch),
    ONE(filter, 131, TEXT, origin),
    ONE(filter, 132, HASH, source),
    ONE(filter, 133, TEXT, label),
    ONE(filter, 134, TEXT, tag),
    ONE(filter, 135, FLAG, own),
    ONE(filter, 136, TEXT, label_pattern),
    ONE(filter, 1, NUMBER, order),
    ONE(filter, 2, FLAG, reverse),
    ONE(filter, 3, NUMBER, limit));

SCHEMA(summary,
    ONE(summary, 1, HASH, key),
    ONE(summary, 2, TEXT, name),
    ONE(summary, 3, TEXT, arch),
    ONE(summary, 4, TEXT, origin),
    ONE(summary, 5, HASH, source),
    ONE(summary, 6, NUMBER, bytes),
    ONE(summary, 7, NUMBER, hits),
    ONE(summary, 8, NUMBER, created),
    ONE(summary, 9, NUMBER, used),
    MANY(summary, 10, TEXT, labels, MOST_ENTRIES),
    MANY(summary, 11, TEXT, tags, MOST_ENTRIES),
    ONE(summary, 12, TEXT, place));

SCHEMA(listing,
    MANY_RECORDS(listing, 1, summary, entries, MOST_ENTRIES));

SCHEMA(reference,
    ONE(reference, 1, HASH, hash));

SCHEMA(pack,
    ONE(pack, 1, HASH, key),
    ONE(pack, 2, FLAG, bare));

SCHEMA(content,
    ONE(content, 1, BYTES, bytes));

SCHEMA(removal,
    MANY(removal, 1, HASH, keys, MOST_ENTRIES),
    ONE(removal, 2, FLAG, all));

SCHEMA(counter,
    ONE(counter, 1, TEXT, name),
    ONE(counter, 2, NUMBER, value));

SCHEMA(counters,
    MANY_RECORDS(counters, 1, counter, list, MOST_COUNTERS));

SCHEMA(sweep,
    ONE(sweep, 128, NUMBER, most_bytes),
    ONE(sweep, 129, NUMBER, most_age),
    ONE(sweep, 130, FLAG, by_size),
    ONE(sweep, 131, FLAG, by_age));

SCHEMA(audit,
    ONE(audit, 1, FLAG, repair));

SCHEMA(report,
    ONE(report, 1, NUMBER, entries),
    ONE(report, 2, NUMBER, bytes),
    MANY_RECORDS(report, 3, pair, faults, MOST_ENTRIES));

SCHEMA(upload,
    ONE(upload, 1, HASH, key),
    ONE(upload, 2, TEXT, arch));

SCHEMA(errand,
    ONE_RECORD(errand, 1, query, query),
    MANY_RECORDS(errand, 2, rejection, rejections, MOST_REJECTIONS),
    ONE(errand, 3, FLAG, compatible),
    ONE(errand, 4, BYTES, parcel));

SCHEMA(activity,
    ONE(activity, 1, TEXT, name),
    ONE(activity, 2, TEXT, arch),
    ONE(activity, 3, NUMBER, milliseconds),
    ONE(activity, 4, NUMBER, waiters),
    ONE(activity, 5, NUMBER, worker));

SCHEMA(state,
    ONE(state, 1, NUMBER, pid),
    ONE(state, 2, TEXT, release),
    ONE(state, 3, TEXT, folder),
    MANY(state, 4, NUMBER, workers, MOST_WORKERS),
    ONE(state, 5, NUMBER, most_workers),
    ONE(state, 6, NUMBER, compiling),
    ONE(state, 7, NUMBER, waiting),
    MANY_RECORDS(state, 8, activity, compiles, MOST_ENTRIES),
    ONE(state, 9, NUMBER, uploads),
    ONE(state, 10, TEXT, remote),
    ONE(state, 11, TEXT, remote_trouble),
    ONE(state, 12, TEXT, store_trouble),
    ONE(state, 13, TEXT, set_aside),
    ONE(state, 14, FLAG, overfull));

SCHEMA(labelling,
    ONE(labelling, 1, TEXT, label),
    ONE(labelling, 2, HASH, key),
    ONE(labelling, 3, FLAG, leftover));

SCHEMA(gpu,
    ONE(gpu, 1, NUMBER, capability));
/* clang-format on */

const struct schema *message_schema(unsigned type)
{
    static const struct schema *const schemas[] = {
#define X(number, name, record) [number] = &record##_schema,
        MESSAGES(X)
#undef X
    };
    return type < COUNT_OF(schemas) ? schemas[type] : NULL;
}

bool filter_check(const struct filter *filter, struct error *error)
{
    const char *const patterns[] = {filter->name_pattern, filter->label_pattern};
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (patterns[i] && strlen(patterns[i]) > LIMIT_PATTERN_BYTES)
            return FAIL(error, STATUS_LIMIT, "a pattern has at most %zu bytes",
                        LIMIT_PATTERN_BYTES);
    return true;
}

struct failure failure_of(const struct error *error)
{
    return (struct failure){.status = error->status, .text = error->text, .log = ""};
}

bool failure_raise(const struct failure *failure, struct error *error)
{
    enum status status = failure->status ? (enum status)failure->status : STATUS_DAEMON;
    return FAIL(error, status, "%s", failure->text);
}
