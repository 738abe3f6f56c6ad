/* Puts a request's failure into words: what failed, on what, and what to do about it. */
#pragma once

#include "client/compile/request.h"

/* Sets the item's error, from the daemon's and from the item's log. */
void diagnosis_of_failure(struct item *item, const struct groundwork *groundwork,
                          const struct error *cause);

/* Sets the item's error, for a miss that may not or cannot be compiled. */
void diagnosis_of_miss(struct item *item, const struct groundwork *groundwork);
