/* Draws a progress bar on stderr, if stderr is a terminal. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct progress_bar {
    size_t total, done;
    size_t non_hits; /* How many of the finished requests were not hits. */
    uint64_t start, drawn_at;
    bool enabled, visible;
};

void progress_start(struct progress_bar *bar, size_t total);
void progress_draw(struct progress_bar *bar);

/* Call this before printing anything else. */
void progress_erase(struct progress_bar *bar);
