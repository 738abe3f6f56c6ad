/* The library's one lock. It guards what changes in every client, is held only briefly, and is held
 * across fork so that a child finds everything in order. */
#pragma once

void library_lock(void);
void library_unlock(void);

/* Call before the lock is first needed by more than one thread. Later calls do nothing. */
void library_lock_prepare(void);
