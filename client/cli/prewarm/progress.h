/* A progress bar on stderr, if that is a terminal. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct progress_bar {
    size_t total, done;
    size_t costly; /* Of those, how many were not just hits. */
    uint64_t start, drawn_at;
    bool enabled, visible;
};

void progress_start(struct progress_bar *bar, size_t total);
void progress_draw(struct progress_bar *bar);

/* Before anything else is printed. */
void progress_erase(struct progress_bar *bar);
