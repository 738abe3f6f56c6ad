/* Takes out of a packed entry what must not leave the machine. */
#pragma once

#include "proto/packed_entry.h"

/* Strips the parts that `lacks` names. Fails if a module would be left with no code, or if a part
 * is inside the code and cannot be taken out. */
bool packed_entry_strip(struct arena *arena, struct packed_entry *packed, uint64_t lacks,
                        struct error *error);

/* Replaces the entry's manifest with one that no machine matches, and so changes its key. Only a
 * label can then fetch the entry. */
bool packed_entry_make_label_only(struct arena *arena, struct packed_entry *packed,
                                  struct error *error);
