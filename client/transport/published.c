#include "client/transport/published.h"

#include "client/transport/connect.h"
#include "client/transport/handover.h"
#include "client/transport/lock.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "proto/limits.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

/* The answers in the user's folder are not those of a daemon that was named, or of the system's. */
static bool uses_own_daemon(kcache_client *client)
{
    const struct settings *settings = &client->settings;
    if (client->is_private || *settings->socket || settings->shared)
        return false;
    if (!client->lacks_system && !own_daemon_is_wanted(client))
        client->lacks_system = access(settings->system_socket, F_OK) != 0;
    return client->lacks_system || own_daemon_is_wanted(client);
}

bool published_needs_handover(kcache_client *client)
{
    return client->settings.publish && !client->is_private && !client->settings.shared &&
           !uses_own_daemon(client);
}

static struct hash text_hash(const char *text)
{
    return hash_of(bytes_of_text(text));
}

/* A seed's stat hash is part of the name, so no answer outlives its seed. So is that of the trusted
 * keys. */
void published_name_set(kcache_client *client, struct submission *submission)
{
    struct query *query = &submission->query;
    /* Another host may move a label or remove an added entry, and only the daemon finds that out.
     */
    bool is_kept =
        *query->label || !text_is_empty(query->publish_label) || submission->inputs.count;
    if (!client->settings.publish || (is_kept && *client->settings.mirror))
        return;
    /* An answer for a label needs a look at the store's files, which a handover does not allow. */
    query->is_handed = !uses_own_daemon(client);
    if (query->is_handed && (!client->handed.handover || is_kept))
        return;
    uint64_t facts[5 + LIMIT_SEEDS] = {query->native, query->any_build, query->seeds_only,
                                       submission->compatible, query->trust};
    size_t count = 5;
    LIST_EACH (seed, &client->settings.seeds) {
        struct stat status;
        facts[count++] = stat(*seed, &status) == 0 ? file_stat_hash(&status) : 0;
    }
    const struct hash parts[] = {text_hash(KCACHE_RELEASE),
                                 hash_of(bytes_of(facts, count * sizeof *facts)),
                                 query->digest,
                                 text_hash(query->arch),
                                 text_hash(query->build),
                                 text_hash(query->label),
                                 text_hash(query->publish_label ? query->publish_label : "")};
    query->publish_as = hash_of(bytes_of(parts, sizeof parts));
}

/* Returns -1 unless the file is a regular file of the user's own. */
static int file_open(const kcache_client *client, const char *name, int flags, struct stat *status)
{
    static const char folder[] = "/" PUBLISHED_FOLDER_NAME "/";
    char path[PATH_MAX];
    if (strlen(client->settings.folder) + sizeof folder + strlen(name) > sizeof path)
        return -1;
    stpcpy(stpcpy(stpcpy(path, client->settings.folder), folder), name);
    int fd =
        open(path, flags | O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_NOATIME);
    if (fd < 0 ||
        (fstat(fd, status) == 0 && S_ISREG(status->st_mode) && status->st_uid == client->user))
        return fd;
    close(fd);
    return -1;
}

static bool log_is_trusted(const kcache_client *client, int fd, const struct stat *status,
                           struct use_log_header *header)
{
    struct flock lock = {.l_type = F_RDLCK};
    struct rlimit limit; /* A write past this limit would kill the application. */
    if (pread(fd, header, sizeof *header, 0) != sizeof *header ||
        (uint64_t)status->st_size >= header->capacity ||
        (size_t)status->st_size % sizeof(struct published_use) ||
        getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur <= LIMIT_FRAME_BYTES)
        return false;
    return (fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type == F_WRLCK) ||
           (header->store_stamp &&
            header->store_stamp == published_store_stamp(client->settings.folder));
}

/* Takes the descriptor that the client has kept open, or else opens the log. The application may
 * have closed that descriptor, and the daemon may have replaced the log. */
static struct kept_file log_take(kcache_client *client, struct stat *status)
{
    global_lock();
    struct kept_file log = client->use_log;
    client->use_log.is_open = false;
    global_unlock();
    if (kept_file_is_ours(&log, status) && status->st_nlink)
        return log;
    kept_file_close(&log);
    int fd = file_open(client, USE_LOG_NAME, O_APPEND, status);
    return fd < 0 ? (struct kept_file){0} : kept_file_of(fd, status);
}

static void log_open(struct published_reader *reader, kcache_client *client)
{
    struct stat status;
    struct use_log_header header;
    reader->log = log_take(client, &status);
    if (reader->log.is_open && log_is_trusted(client, reader->log.fd, &status, &header)) {
        reader->state = LOG_TRUSTED;
        reader->header = header;
        reader->client = client;
    } else {
        reader->state = LOG_UNUSABLE;
        kept_file_close(&reader->log);
    }
}

/* No manifest can show that a label has moved. So the daemon's lock is not enough, because another
 * program may have changed the store, or put an old log back, while the daemon was idle. */
static bool labels_are_current(const struct published_reader *reader,
                               const struct published_header *answer)
{
    return answer->label_epoch == reader->header.label_epoch && reader->header.store_stamp &&
           reader->header.store_stamp == published_store_stamp(reader->client->settings.folder);
}

static bool answer_read(struct published *published, int fd, struct index_slot place)
{
    uint8_t *data =
        place.size <= LIMIT_FRAME_BYTES ? arena_reserve(&published->arena, place.size + 1) : NULL;
    return data && pread(fd, data, place.size, (off_t)place.offset) == (ssize_t)place.size &&
           published_decode(&published->arena, bytes_of(data, place.size), place.name,
                            &published->header, &published->answer);
}

static bool handed_open(struct published_reader *reader, kcache_client *client, struct hash name,
                        struct published *published)
{
    if (reader->state == LOG_CLOSED) {
        reader->handover = handover_take(&client->handed);
        reader->state = reader->handover ? LOG_TRUSTED : LOG_UNUSABLE;
    }
    if (!reader->handover)
        return false;
    struct index_slot slot;
    int fd = reader->handover->files[HANDOVER_ANSWERS].fd;
    return index_find(fd, name, name, &slot) >= 0 && answer_read(published, fd, slot);
}

bool published_open(struct published_reader *reader, kcache_client *client,
                    const struct query *query, struct published *published)
{
    struct stat status;
    published->arena = (struct arena){0};
    published->fd = -1;
    if (query->is_handed)
        return handed_open(reader, client, query->publish_as, published);
    if (reader->state == LOG_UNUSABLE || reader->handover ||
        (published->fd = file_open(client, hash_format(query->publish_as).text, 0, &status)) < 0)
        return false;
    if (reader->state == LOG_CLOSED)
        log_open(reader, client);
    return reader->state == LOG_TRUSTED &&
           answer_read(published, published->fd,
                       (struct index_slot){query->publish_as, 0, (uint64_t)status.st_size}) &&
           published->header.epoch == reader->header.epoch &&
           (!published->header.label_epoch || labels_are_current(reader, &published->header));
}

void published_use(struct published_reader *reader, const struct published *published,
                   struct bytes stat_cache)
{
    off_t offset = (off_t)published_stat_cache_offset(&published->header);
    if (stat_cache.size)
        file_write_at(published->fd, offset, stat_cache);
    reader->uses[reader->use_count++] =
        (struct published_use){published->answer.key, clock_date(), published->answer.outcome};
    if (reader->use_count == USES_PER_WRITE)
        published_reader_flush(reader);
}

void published_close(struct published *published)
{
    if (published->fd >= 0)
        close(published->fd);
    arena_release(&published->arena);
}

/* On a full disk the hits go uncounted. */
void published_reader_flush(struct published_reader *reader)
{
    struct bytes uses = bytes_of(reader->uses, reader->use_count * sizeof *reader->uses);
    if (reader->handover) {
        if (uses.size)
            send(reader->handover->files[HANDOVER_USES].fd, uses.data, uses.size,
                 MSG_DONTWAIT | MSG_NOSIGNAL);
        handover_release(reader->handover);
        reader->handover = NULL;
    } else if (reader->state == LOG_TRUSTED) {
        file_write_all(reader->log.fd, uses);
        global_lock();
        struct kept_file other = reader->client->use_log;
        reader->client->use_log = reader->log;
        global_unlock();
        kept_file_close(&other);
    }
    reader->state = LOG_CLOSED;
    reader->use_count = 0;
}
