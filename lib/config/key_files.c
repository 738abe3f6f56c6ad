#include "lib/config/key_files.h"

#include "lib/base/file.h"

#include <errno.h>
#include <unistd.h>

/* As for ssh, a file that another user owns may be shared with a group. Kubernetes mounts a secret
 * that way. */
bool signing_key_file_check(const char *path, struct error *error)
{
    struct stat status;
    if (stat(path, &status) != 0 || access(path, R_OK) != 0)
        return FAIL(error, STATUS_INVALID, "cannot read KCACHE_SIGNING_KEY, %s: %s", path,
                    error_describe(errno));
    mode_t forbidden = S_IRWXO | (status.st_uid == geteuid() ? S_IRWXG : 0);
    return !(status.st_mode & forbidden) ||
           FAIL(error, STATUS_INVALID,
                "KCACHE_SIGNING_KEY is refused, because others may read it: run chmod 600 %s",
                path);
}

bool trusted_keys_file_read(struct arena *arena, const char *path, struct key_file *file,
                            struct error *error)
{
    struct loaded_file loaded;
    struct error cause;
    *file = (struct key_file){.stamp = key_file_stamp(path)};
    if (!*path)
        return true;
    if (!file_load(arena, path, KEY_FILE_MAX_BYTES, NULL, &loaded, &cause) ||
        !text_encoding_check(loaded.content, path, &cause))
        return FAIL(error, STATUS_INVALID, "KCACHE_TRUSTED_KEYS is unusable: %s", cause.text);
    if (loaded.status.st_mode & S_IWOTH)
        return FAIL(error, STATUS_INVALID,
                    "KCACHE_TRUSTED_KEYS is refused, because every user may add to it: run chmod "
                    "o-w %s",
                    path);
    if (bytes_hold(loaded.content, "PRIVATE KEY"))
        return FAIL(error, STATUS_INVALID,
                    "KCACHE_TRUSTED_KEYS holds a private key: write the public one with `openssl "
                    "pkey -pubout`");
    file->text = loaded.content;
    return true;
}

uint64_t key_file_stamp(const char *path)
{
    struct stat status;
    return !*path ? 0 : stat(path, &status) == 0 ? file_stat_hash(&status) | 2 : 1;
}
