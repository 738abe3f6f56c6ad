/* A virtual file system for SQLite that injects I/O failures. Calls that are not chosen to fail go
 * to SQLite's usual file system. */
#pragma once

#include <stdbool.h>

struct vfs_fault {
    long left;    /* How many calls succeed before the failure. If negative, no call fails. */
    bool lasting; /* Every later call fails too. */
    bool full;    /* Writes report a full disk and not an I/O error, and reads succeed. */
    bool fired;
};

extern struct vfs_fault vfs_fault;

/* Makes the faulty file system SQLite's default. */
void faulty_vfs_install(void);
