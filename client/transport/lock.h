/* The library's one lock. It guards what changes in every client, is held only briefly, and is held
 * across fork so that a child finds everything in order. */
#pragma once

void clients_lock(void);
void clients_unlock(void);

/* Call before the lock is first needed by more than one thread. Later calls do nothing. */
void clients_lock_prepare(void);
