#include "tests/bench/bench.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

static int time_order(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double percentile(struct samples *samples, size_t percent)
{
    if (!samples->count)
        return 0;
    qsort(samples->items, samples->count, sizeof *samples->items, time_order);
    return samples->items[samples->count * percent / 100];
}

void row_print(const char *title, struct samples *samples, struct samples *base)
{
    printf("  %-44s %10.4f  p99 %10.4f", title, median(samples), percentile(samples, 99));
    if (base)
        printf("  ratio %.3f", median(samples) / median(base));
    putchar('\n');
}
