/* SQLite's usual file system, but for the calls that are told to fail. */
#pragma once

#include <stdbool.h>

struct vfs_fault {
    long left;    /* Calls before the one that fails. Negative: none will. */
    bool lasting; /* Every later call fails too. */
    bool full;    /* Writes fail for want of room, rather than with an I/O error. */
    bool struck;
};

extern struct vfs_fault vfs_fault;

/* Makes it the default. */
void faulty_vfs_install(void);
