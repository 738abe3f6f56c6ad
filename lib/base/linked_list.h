/* A doubly linked list whose items hold their own links. The list is a pointer to its first item,
 * and NULL if it is empty. The first item's backward link leads to the last item.
 *
 * The macros that end in _BY name the two links. The others use the members `prev` and `next`. */
#pragma once

#define LINKED_APPEND_BY(first, item, backward, forward)                                           \
    do {                                                                                           \
        __typeof__(first) last_ = (first) ? (first)->backward : NULL;                              \
        *(last_ ? &last_->forward : &(first)) = (item);                                            \
        (item)->forward = NULL;                                                                    \
        (item)->backward = last_;                                                                  \
        (first)->backward = (item);                                                                \
    } while (0)

#define LINKED_REMOVE_BY(first, item, backward, forward)                                           \
    do {                                                                                           \
        __typeof__(first) before_ = (item)->backward;                                              \
        __typeof__(first) after_ = (item)->forward;                                                \
        (after_ ? after_ : (first))->backward = before_;                                           \
        *((item) == (first) ? &(first) : &before_->forward) = after_;                              \
    } while (0)

#define LINKED_APPEND(first, item) LINKED_APPEND_BY(first, item, prev, next)
#define LINKED_REMOVE(first, item) LINKED_REMOVE_BY(first, item, prev, next)

#define LINKED_EACH(first, item) for ((item) = (first); (item); (item) = (item)->next)

/* The loop's body may remove or free `item`. */
#define LINKED_EACH_SAFE(first, item, following)                                                   \
    for ((item) = (first); (item) && ((following) = (item)->next, true); (item) = (following))
