/* Compares the store's size on disk with the size of the same PTX and cubins as files. */
#include "proto/limits.h"
#include "tests/bench/bench.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static size_t file_disk_bytes(const char *path)
{
    struct stat status = {0};
    stat(path, &status);
    return (size_t)status.st_blocks * 512;
}

static size_t store_disk_bytes(struct subject subject, size_t count)
{
    subject.count = count;
    variants_store(&subject);
    daemon_stop();
    return file_disk_bytes("cache/store.db");
}

void disk_run(void)
{
    puts("\nKiB on disk");
    for (const struct subject *subject = subjects; subject < subjects + SUBJECT_COUNT; subject++) {
        process_finish(process_start(WORDS("kcache", "clear", "--all"), NULL));
        size_t half = store_disk_bytes(*subject, subject->count / 2);
        size_t store = store_disk_bytes(*subject, subject->count);
        const kcache_request *requests = variants_make(subject, 0, subject->count);
        size_t disk_bytes = 0;
        size_t bytes = 0;
        for (size_t i = 0; i < subject->count; i++) {
            kcache_artifact *artifact = artifact_get(&requests[i], KCACHE_OUTCOME_HIT);
            struct bytes ptx = bytes_of_text(kcache_artifact_ptx(artifact, NULL));
            size_t size;
            kcache_artifact_cubin(artifact, &size);
            file_write("ptx", ptx);
            disk_bytes += file_disk_bytes("ptx") + file_disk_bytes(variant_cubin(subject, i));
            bytes += ptx.size + size;
            kcache_artifact_free(artifact);
        }
        printf("  %4zu %-18s store %6zu, files %6zu (%zu of content), ratio %.2f, and of the "
               "second half %.2f\n",
               subject->count, subject->title, store / KIB, disk_bytes / KIB, bytes / KIB,
               (double)store / (double)disk_bytes, 2 * (double)(store - half) / (double)disk_bytes);
    }
}
