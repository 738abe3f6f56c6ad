#include "cli/prewarm/progress.h"

#include "cli/output/print.h"
#include "lib/base/clock.h"

#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define REDRAW_MICROSECONDS (100 * MILLISECOND)
#define MAX_BAR_WIDTH 30

void progress_start(struct progress_bar *bar, size_t total)
{
    const char *terminal = getenv("TERM");
    *bar = (struct progress_bar){.total = total, .start = clock_microseconds()};
    bar->enabled = total && isatty(STDERR_FILENO) && !(terminal && text_equal(terminal, "dumb"));
    progress_draw(bar);
}

void progress_draw(struct progress_bar *bar)
{
    uint64_t now = clock_microseconds();
    if (!bar->enabled || (bar->visible && now - bar->drawn_at < REDRAW_MICROSECONDS))
        return;
    bar->drawn_at = now;
    bar->visible = true;

    /* A resumed run starts with hits, which say nothing about how long the rest will take. So the
     * estimate leaves hits out once any other request has finished. */
    struct arena arena = {0};
    size_t samples = bar->non_hits ? bar->non_hits : bar->done;
    const char *text = arena_format(&arena, "%zu/%zu", bar->done, bar->total);
    if (samples)
        text = arena_format(
            &arena, "%s, %s left", text,
            text_of_duration(&arena, (now - bar->start) / samples * (bar->total - bar->done)));

    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    int room = (window.ws_col ? window.ws_col : 80) - (int)strlen(text) - (int)sizeof "[] ";
    int width = room < 0 ? 0 : room < MAX_BAR_WIDTH ? room : MAX_BAR_WIDTH;
    int full = (int)(bar->done * (size_t)width / bar->total);
    fflush(stdout);
    fprintf(stderr, "\r[%.*s%*s] %s\x1b[K", full, "##############################", width - full,
            "", text);
    arena_release(&arena);
}

void progress_erase(struct progress_bar *bar)
{
    if (bar->visible)
        fputs("\r\x1b[K", stderr);
    bar->visible = false;
}
