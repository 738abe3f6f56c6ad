#include "tests/support/faulty_vfs.h"

#include <sqlite3.h>
#include <stddef.h>

struct vfs_fault vfs_fault = {-1};

static sqlite3_vfs *real_vfs;
static sqlite3_vfs our_vfs;

/* SQLite uses different method tables for a database and for its journals. So each real table gets
 * its own patched copy. */
static struct method_table {
    sqlite3_io_methods ours;
    const sqlite3_io_methods *real;
} method_tables[4];

#define REAL(file) (((const struct method_table *)(file)->pMethods)->real)

static bool call_should_fail(void)
{
    bool due = vfs_fault.left == 0;
    vfs_fault.fired |= due;
    if (vfs_fault.left > 0 || (due && !vfs_fault.lasting))
        vfs_fault.left--;
    return due;
}

static int file_read(sqlite3_file *file, void *data, int size, sqlite3_int64 offset)
{
    return !vfs_fault.full && call_should_fail() ? SQLITE_IOERR_READ
                                                 : REAL(file)->xRead(file, data, size, offset);
}

/* A write that fails still writes half of its data. */
static int file_write(sqlite3_file *file, const void *data, int size, sqlite3_int64 offset)
{
    if (!call_should_fail())
        return REAL(file)->xWrite(file, data, size, offset);
    REAL(file)->xWrite(file, data, size / 2, offset);
    return vfs_fault.full ? SQLITE_FULL : SQLITE_IOERR_WRITE;
}

static int file_truncate(sqlite3_file *file, sqlite3_int64 size)
{
    return call_should_fail() ? SQLITE_IOERR_TRUNCATE : REAL(file)->xTruncate(file, size);
}

/* Never syncs. The tests cut no power, and real syncs would take most of their time. */
static int file_sync(sqlite3_file *file, int flags)
{
    (void)file;
    (void)flags;
    return call_should_fail() ? SQLITE_IOERR_FSYNC : SQLITE_OK;
}

static int file_size(sqlite3_file *file, sqlite3_int64 *size)
{
    return call_should_fail() ? SQLITE_IOERR_FSTAT : REAL(file)->xFileSize(file, size);
}

static int file_lock(sqlite3_file *file, int level)
{
    return call_should_fail() ? SQLITE_IOERR_LOCK : REAL(file)->xLock(file, level);
}

static int file_map(sqlite3_file *file, int region, int size, int extend, void volatile **place)
{
    return call_should_fail() ? SQLITE_IOERR_SHMMAP
                              : REAL(file)->xShmMap(file, region, size, extend, place);
}

static int vfs_open(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags, int *out)
{
    (void)vfs;
    file->pMethods = NULL;
    int result =
        call_should_fail() ? SQLITE_CANTOPEN : real_vfs->xOpen(real_vfs, name, file, flags, out);
    if (!file->pMethods)
        return result;
    struct method_table *method_table = method_tables;
    while (method_table->real && method_table->real != file->pMethods)
        method_table++;
    *method_table = (struct method_table){*file->pMethods, file->pMethods};
    method_table->ours.xRead = file_read;
    method_table->ours.xWrite = file_write;
    method_table->ours.xTruncate = file_truncate;
    method_table->ours.xSync = file_sync;
    method_table->ours.xFileSize = file_size;
    method_table->ours.xLock = file_lock;
    if (method_table->real->xShmMap)
        method_table->ours.xShmMap = file_map;
    file->pMethods = &method_table->ours;
    return result;
}

static int vfs_delete(sqlite3_vfs *vfs, const char *name, int sync)
{
    (void)vfs;
    (void)sync;
    return call_should_fail() ? SQLITE_IOERR_DELETE : real_vfs->xDelete(real_vfs, name, false);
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
