#include "tests/support/faulty_vfs.h"

#include <sqlite3.h>
#include <stddef.h>

struct vfs_fault vfs_fault = {-1};

static sqlite3_vfs *real_vfs;
static sqlite3_vfs our_vfs;

/* The database has other methods than its journals. Each file gets a copy of its own kind's. */
static struct kind {
    sqlite3_io_methods ours;
    const sqlite3_io_methods *real;
} kinds[4];

#define REAL(file) (((const struct kind *)(file)->pMethods)->real)

static bool fails(void)
{
    bool due = vfs_fault.left == 0;
    vfs_fault.struck |= due;
    if (vfs_fault.left > 0 || (due && !vfs_fault.lasting))
        vfs_fault.left--;
    return due;
}

static int file_read(sqlite3_file *file, void *data, int size, sqlite3_int64 offset)
{
    return !vfs_fault.full && fails() ? SQLITE_IOERR_READ
                                      : REAL(file)->xRead(file, data, size, offset);
}

/* Half of it gets there. */
static int file_write(sqlite3_file *file, const void *data, int size, sqlite3_int64 offset)
{
    if (!fails())
        return REAL(file)->xWrite(file, data, size, offset);
    REAL(file)->xWrite(file, data, size / 2, offset);
    return vfs_fault.full ? SQLITE_FULL : SQLITE_IOERR_WRITE;
}

static int file_truncate(sqlite3_file *file, sqlite3_int64 size)
{
    return fails() ? SQLITE_IOERR_TRUNCATE : REAL(file)->xTruncate(file, size);
}

/* No power is cut here, and the real thing would take most of the test's time. */
static int file_sync(sqlite3_file *file, int flags)
{
    (void)file;
    (void)flags;
    return fails() ? SQLITE_IOERR_FSYNC : SQLITE_OK;
}

static int file_size(sqlite3_file *file, sqlite3_int64 *size)
{
    return fails() ? SQLITE_IOERR_FSTAT : REAL(file)->xFileSize(file, size);
}

static int file_lock(sqlite3_file *file, int level)
{
    return fails() ? SQLITE_IOERR_LOCK : REAL(file)->xLock(file, level);
}

static int file_map(sqlite3_file *file, int region, int size, int extend, void volatile **place)
{
    return fails() ? SQLITE_IOERR_SHMMAP : REAL(file)->xShmMap(file, region, size, extend, place);
}

static int vfs_open(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags, int *out)
{
    (void)vfs;
    file->pMethods = NULL;
    int result = fails() ? SQLITE_CANTOPEN : real_vfs->xOpen(real_vfs, name, file, flags, out);
    if (!file->pMethods)
        return result;
    struct kind *kind = kinds;
    while (kind->real && kind->real != file->pMethods)
        kind++;
    *kind = (struct kind){*file->pMethods, file->pMethods};
    kind->ours.xRead = file_read;
    kind->ours.xWrite = file_write;
    kind->ours.xTruncate = file_truncate;
    kind->ours.xSync = file_sync;
    kind->ours.xFileSize = file_size;
    kind->ours.xLock = file_lock;
    if (kind->real->xShmMap)
        kind->ours.xShmMap = file_map;
    file->pMethods = &kind->ours;
    return result;
}

static int vfs_delete(sqlite3_vfs *vfs, const char *name, int sync)
{
    (void)vfs;
    (void)sync;
    return fails() ? SQLITE_IOERR_DELETE : real_vfs->xDelete(real_vfs, name, false);
}

void faulty_vfs_install(void)
{
    real_vfs = sqlite3_vfs_find(NULL);
    our_vfs = *real_vfs;
    our_vfs.zName = "faulty";
    our_vfs.xOpen = vfs_open;
    our_vfs.xDelete = vfs_delete;
    sqlite3_vfs_register(&our_vfs, true);
}
