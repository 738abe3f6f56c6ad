/* The library's only global lock, which guards the state that threads share, such as each client's
 * lists. The lock is held only briefly. It is also held across fork, so that a child finds
 * consistent state. */
#pragma once

void global_lock(void);
void global_unlock(void);

/* Call before the lock is first needed by more than one thread. Later calls do nothing. */
void library_lock_prepare(void);
