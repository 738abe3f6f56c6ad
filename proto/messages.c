#include "proto/messages.h"

#include "lib/base/clock.h"
#include "proto/limits.h"

#define MAX_REJECTIONS ((size_t)4096)
#define MAX_ENTRIES ((size_t)10000000)
#define MAX_COUNTERS ((size_t)4096)
#define MAX_NAMES ((size_t)256)
#define MAX_WORKERS ((size_t)4096)

const struct schema nothing_schema = {"nothing", sizeof(struct nothing), (struct field[1]){{0}}, 0};

/* clang-format off */
SCHEMA(trust,
    ONE(trust, 128, FLAG, is_required),
    ONE(trust, 129, BYTES, signers));

SCHEMA(remote_config,
    ONE(remote_config, 1, TEXT, address),
    ONE(remote_config, 2, FLAG, read_only),
    ONE(remote_config, 3, TEXT, token),
    ONE(remote_config, 4, TEXT, credentials),
    ONE(remote_config, 5, NUMBER, fetch_milliseconds),
    ONE(remote_config, 6, NUMBER, drain_milliseconds),
    MANY_RECORDS(remote_config, 7, pair, environment, MAX_NAMES),
    ONE(remote_config, 8, FLAG, takes_sources),
    ONE(remote_config, 9, TEXT, public_variables),
    ONE(remote_config, 10, TEXT, signing_key),
    ONE_RECORD(remote_config, 128, trust, trust));

SCHEMA(run_identity,
    ONE(run_identity, 1, HASH, command),
    ONE(run_identity, 2, HASH, own));

SCHEMA(hello,
    ONE(hello, 1, NUMBER, version),
    MANY(hello, 2, TEXT, seeds, LIMIT_SEEDS),
    ONE_RECORD(hello, 3, remote_config, remote),
    ONE(hello, 4, BYTES, trusted_keys),
    ONE(hello, 5, NUMBER, keys_stamp),
    ONE(hello, 6, TEXT, signing_key),
    ONE_RECORD(hello, 7, run_identity, run),
    ONE(hello, 128, FLAG, shared));

SCHEMA(resource_limit,
    ONE(resource_limit, 1, NUMBER, resource),
    ONE(resource_limit, 2, NUMBER, value));

SCHEMA(inheritance,
    MANY_RECORDS(inheritance, 1, resource_limit, limits, MAX_NAMES),
    ONE(inheritance, 2, NUMBER, niceness),
    ONE(inheritance, 3, NUMBER, mounts));

SCHEMA(welcome,
    ONE(welcome, 1, NUMBER, version),
    MANY(welcome, 2, TEXT, builds, MAX_NAMES),
    MANY_RECORDS(welcome, 3, pair, settings, MAX_NAMES),
    ONE_RECORD(welcome, 4, inheritance, inheritance),
    ONE(welcome, 5, FLAG, on_demand));

SCHEMA(file_check,
    MANY(file_check, 1, TEXT, paths, MAX_NAMES),
    MANY(file_check, 2, NUMBER, ids, MAX_NAMES));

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
    ONE(query, 7, HASH, publish_as),
    ONE(query, 8, TEXT, publish_label),
    ONE(query, 9, NUMBER, trust),
    ONE(query, 10, FLAG, is_handed),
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
    MANY_RECORDS(submission, 8, rejection, rejections, MAX_REJECTIONS),
    ONE(submission, 9, HASH, retract),
    ONE(submission, 10, FLAG, counted),
    ONE_RECORD(submission, 11, pair, cause),
    ONE(submission, 12, FLAG, compatible),
    MANY(submission, 13, BYTES, inputs, LIMIT_INPUTS),
    ONE(submission, 14, NUMBER, retract_outcome),
    ONE(submission, 15, TEXT, label),
    ONE(submission, 16, FLAG, background),
    ONE(submission, 17, NUMBER, memory_bytes),
    ONE(submission, 19, FLAG, prefetch),
    ONE(submission, 20, FLAG, nested),
    ONE(submission, 21, FLAG, replaces),
    ONE(submission, 22, NUMBER, holder),
    ONE(submission, 23, FLAG, recaches),
    ONE(submission, 24, FLAG, is_rebuilt));

SCHEMA(nvcc_job,
    ONE_RECORD(nvcc_job, 1, submission, submission),
    ONE(nvcc_job, 2, TEXT, source_path),
    ONE(nvcc_job, 3, TEXT, program_ids));

SCHEMA(answer,
    ONE(answer, 1, NUMBER, outcome),
    ONE(answer, 2, HASH, key),
    ONE(answer, 3, BYTES, artifact),
    ONE(answer, 4, BYTES, manifest),
    ONE(answer, 5, BYTES, stat_cache),
    ONE_RECORD(answer, 6, failure, failure),
    MANY_RECORDS(answer, 7, pair, reasons, MAX_REASONS),
    ONE(answer, 8, HASH, nearest),
    ONE(answer, 9, TEXT, unstored),
    ONE(answer, 10, FLAG, foreign),
    ONE(answer, 11, TEXT, sandbox),
    ONE(answer, 12, TEXT, place),
    ONE(answer, 13, TEXT, hidden_place));

SCHEMA(file_request,
    ONE(file_request, 1, TEXT, path),
    ONE(file_request, 2, BYTES, manifest),
    ONE(file_request, 3, BYTES, stat_cache));

SCHEMA(file_reply,
    ONE(file_reply, 1, NUMBER, kind),
    ONE(file_reply, 2, BYTES, content),
    ONE(file_reply, 3, NUMBER, device),
    ONE(file_reply, 4, NUMBER, inode),
    ONE(file_reply, 5, NUMBER, stat_hash),
    ONE_RECORD(file_reply, 6, failure, failure),
    ONE(file_reply, 7, FLAG, unchanged));

SCHEMA(stat_cache,
    ONE_RECORD(stat_cache, 1, query, query),
    ONE(stat_cache, 2, HASH, key),
    ONE(stat_cache, 3, BYTES, stat_cache));

SCHEMA(job_result,
    ONE_RECORD(job_result, 1, answer, answer),
    MANY(job_result, 2, BYTES, inputs, LIMIT_HEADERS),
    ONE(job_result, 3, FLAG, last),
    ONE(job_result, 4, FLAG, precompiled),
    ONE(job_result, 5, FLAG, has_pch));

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
    MANY(summary, 10, TEXT, labels, MAX_ENTRIES),
    MANY(summary, 11, TEXT, tags, MAX_ENTRIES),
    ONE(summary, 12, TEXT, place),
    ONE(summary, 13, FLAG, added),
    ONE(summary, 14, NUMBER, arrival),
    ONE(summary, 15, TEXT, signer));

SCHEMA(listing,
    MANY_RECORDS(listing, 1, summary, entries, MAX_ENTRIES));

SCHEMA(reference,
    ONE(reference, 1, HASH, hash));

SCHEMA(pack,
    ONE(pack, 1, HASH, key),
    ONE(pack, 2, FLAG, bare),
    ONE(pack, 3, FLAG, inspects));

SCHEMA(content,
    ONE(content, 1, BYTES, bytes));

SCHEMA(removal,
    MANY(removal, 1, HASH, keys, MAX_ENTRIES),
    ONE(removal, 2, FLAG, all),
    ONE(removal, 3, TEXT, label),
    ONE(removal, 4, TEXT, arch),
    ONE(removal, 128, FLAG, all_unkept),
    ONE(removal, 129, FLAG, with_last_entry));

SCHEMA(bundle_end,
    ONE(bundle_end, 1, NUMBER, recipe));

SCHEMA(counter,
    ONE(counter, 1, TEXT, name),
    ONE(counter, 2, NUMBER, value));

SCHEMA(counters,
    MANY_RECORDS(counters, 1, counter, list, MAX_COUNTERS));

SCHEMA(gc_request,
    ONE(gc_request, 128, NUMBER, max_bytes),
    ONE(gc_request, 129, NUMBER, max_age),
    ONE(gc_request, 130, FLAG, by_size),
    ONE(gc_request, 131, FLAG, by_age),
    ONE(gc_request, 132, FLAG, is_dry_run));

SCHEMA(verify_request,
    ONE(verify_request, 1, FLAG, repair),
    ONE(verify_request, 2, FLAG, signatures));

SCHEMA(report,
    ONE(report, 1, NUMBER, entries),
    ONE(report, 2, NUMBER, bytes),
    MANY_RECORDS(report, 3, pair, faults, MAX_ENTRIES),
    ONE(report, 4, FLAG, is_untrusted),
    MANY_RECORDS(report, 5, counter, signers, MAX_COUNTERS));

SCHEMA(upload,
    ONE(upload, 1, HASH, key),
    ONE(upload, 2, TEXT, arch));

SCHEMA(run_report,
    MANY(run_report, 1, HASH, keys, LIMIT_HINTS),
    ONE(run_report, 2, FLAG, has_compiled),
    ONE(run_report, 3, FLAG, is_partial),
    ONE_RECORD(run_report, 4, run_identity, run));

SCHEMA(hint,
    ONE(hint, 1, HASH, digest),
    ONE(hint, 2, HASH, key),
    ONE(hint, 3, BYTES, signer),
    ONE(hint, 4, NUMBER, size),
    ONE(hint, 5, FLAG, is_own));

SCHEMA(lease_step,
    ONE(lease_step, 1, NUMBER, holder),
    ONE(lease_step, 2, NUMBER, state),
    ONE(lease_step, 3, NUMBER, version),
    ONE(lease_step, 4, FLAG, has_waited),
    ONE(lease_step, 5, FLAG, is_expired));

SCHEMA(remote_request,
    ONE_RECORD(remote_request, 1, query, query),
    MANY_RECORDS(remote_request, 2, rejection, rejections, MAX_REJECTIONS),
    ONE(remote_request, 3, FLAG, compatible),
    ONE(remote_request, 4, BYTES, packed),
    ONE(remote_request, 5, NUMBER, operation),
    ONE(remote_request, 6, BYTES, request),
    ONE(remote_request, 7, HASH, name),
    MANY_RECORDS(remote_request, 8, hint, hints, MAX_ENTRIES),
    ONE_RECORD(remote_request, 9, lease_step, lease),
    ONE_RECORD(remote_request, 10, gc_request, gc),
    ONE(remote_request, 11, FLAG, is_partial));

SCHEMA(remote_reply,
    ONE(remote_reply, 1, BYTES, packed),
    MANY_RECORDS(remote_reply, 2, pair, reasons, MAX_REASONS),
    ONE(remote_reply, 3, HASH, run),
    ONE(remote_reply, 4, NUMBER, bytes),
    MANY_RECORDS(remote_reply, 5, hint, hints, LIMIT_HINTS),
    ONE_RECORD(remote_reply, 6, lease_step, lease),
    ONE_RECORD(remote_reply, 7, listing, listing));

SCHEMA(remote_progress,
    ONE(remote_progress, 1, NUMBER, milliseconds));

SCHEMA(compile_status,
    ONE(compile_status, 1, TEXT, name),
    ONE(compile_status, 2, TEXT, arch),
    ONE(compile_status, 3, NUMBER, milliseconds),
    ONE(compile_status, 4, NUMBER, waiters),
    ONE(compile_status, 5, NUMBER, worker));

SCHEMA(daemon_status,
    ONE(daemon_status, 1, NUMBER, pid),
    ONE(daemon_status, 2, TEXT, release),
    ONE(daemon_status, 3, TEXT, folder),
    MANY(daemon_status, 4, NUMBER, workers, MAX_WORKERS),
    ONE(daemon_status, 5, NUMBER, max_workers),
    ONE(daemon_status, 6, NUMBER, compiling),
    ONE(daemon_status, 7, NUMBER, waiting),
    MANY_RECORDS(daemon_status, 8, compile_status, compiles, MAX_ENTRIES),
    ONE(daemon_status, 9, NUMBER, uploads),
    ONE(daemon_status, 10, TEXT, remote),
    ONE(daemon_status, 11, TEXT, remote_error),
    ONE(daemon_status, 12, TEXT, store_error),
    ONE(daemon_status, 13, TEXT, damaged_path),
    ONE(daemon_status, 14, FLAG, overfull));

SCHEMA(labelling,
    ONE(labelling, 1, TEXT, label),
    ONE(labelling, 2, HASH, key),
    ONE(labelling, 128, FLAG, is_unverified));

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

bool answer_set_artifact(struct arena *arena, struct answer *answer, struct artifact *artifact,
                         struct error *error)
{
    artifact->revision = ARTIFACT_REVISION;
    artifact->finished = clock_date();
    answer->artifact = record_encode(arena, &artifact_schema, artifact);
    answer->key = entry_key(artifact, hash_of(answer->manifest));
    if (arena->failed)
        return FAIL_MEMORY(error);
    return answer->artifact.size <= LIMIT_ARTIFACT_BYTES ||
           FAIL(error, STATUS_LIMIT, "the result is past the limit of %zu MiB",
                LIMIT_ARTIFACT_BYTES / MIB);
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
