/* Reads the clocks and computes deadlines. Times are in microseconds unless a name says
 * otherwise. */
#pragma once

#include <stdint.h>
#include <time.h>

#define MILLISECOND ((uint64_t)1000)
#define SECOND ((uint64_t)1000000)

static inline uint64_t microseconds_of(struct timespec time)
{
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec / 1000;
}

/* Reads the monotonic clock, which never jumps. Use this clock to measure durations. */
static inline uint64_t clock_microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return microseconds_of(now);
}

/* Returns a deadline. A deadline is a reading of the monotonic clock, and 0 means no deadline. */
static inline uint64_t deadline_after(uint64_t milliseconds)
{
    return milliseconds < UINT64_MAX / 2 / MILLISECOND
               ? clock_microseconds() + milliseconds * MILLISECOND
               : UINT64_MAX / 2;
}

/* Returns the time left as a timeout for poll: rounded up, or -1 if there is no deadline. */
static inline int milliseconds_until(uint64_t deadline)
{
    if (!deadline)
        return -1;
    uint64_t now = clock_microseconds();
    uint64_t left = deadline > now ? (deadline - now + MILLISECOND - 1) / MILLISECOND : 0;
    return left < INT32_MAX ? (int)left : INT32_MAX;
}

/* Returns the wall-clock time, in microseconds since 1970. */
static inline uint64_t clock_date(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return microseconds_of(now);
}
