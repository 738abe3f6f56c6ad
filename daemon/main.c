/* kcached: reads its settings, takes its folder, and runs the loop until the server stops. */
#include "daemon/log.h"
#include "daemon/pool/capacity.h"
#include "daemon/server/server.h"
#include "proto/address.h"
#include "proto/bounds.h"
#include "proto/channel.h"
#include "proto/memory.h"
#include "proto/settings.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#define PRIVATE_STORE_BYTES (256 * MIB)

enum mode {
    MODE_BY_HAND,
    MODE_ON_DEMAND, /* Started by a client, who waits on STARTER_FD until it can connect. */
    MODE_PRIVATE,   /* Serves only the client on STARTER_FD, from a store in memory. */
};

/* Static, so that the end of main is the end of them all, whichever step failed. */
static struct {
    enum mode mode;
    struct arena arena;
    struct settings settings;
    struct home home;
    struct cache cache;
    struct server server;
} self;

static const char usage[] =
    "Usage: kcached\n"
    "\n"
    "Runs the kcache daemon in the foreground, logging to stderr, until SIGTERM or SIGINT.\n"
    "There is seldom a need to: the first client starts a daemon by itself.\n"
    "It reads KCACHE_DIR, KCACHE_SOCKET, KCACHE_MAX_SIZE and KCACHE_WORKERS.\n"
    "\n"
    "Example:\n"
    "  KCACHE_DIR=/var/tmp/kernels KCACHE_MAX_SIZE=2G kcached\n";

/* Lets go of all that came from the application: its terminal, folder and descriptors. */
static void starter_disown(void)
{
    setsid();
    if (chdir("/") != 0)
        log_line("cannot leave the working folder");
    fcntl(STARTER_FD, F_SETFD, FD_CLOEXEC);

    DIR *listing = opendir("/proc/self/fd");
    for (struct dirent *item; listing && (item = readdir(listing));) {
        int fd = (int)strtol(item->d_name, NULL, 10);
        if (fd > STARTER_FD && fd != dirfd(listing))
            close(fd);
    }
    if (listing)
        closedir(listing);
}

static void process_prepare(void)
{
    memory_failure_is_fatal();
    umask(0077);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

static bool cache_open(uv_loop_t *loop, struct error *error)
{
    char program[PATH_MAX];
    size_t size = sizeof program;
    if (uv_exepath(program, &size) != 0)
        return FAIL(error, STATUS_DAEMON, "cannot find my own folder: is /proc mounted?");

    const struct settings *settings = &self.settings;
    bool is_private = self.mode == MODE_PRIVATE;
    struct cache_options options = {
        .database =
            is_private ? NULL : arena_format(&self.arena, "%s/" STORE_FILE_NAME, settings->folder),
        .max_bytes = is_private ? PRIVATE_STORE_BYTES : settings->max_bytes,
        .worker_program =
            arena_format(&self.arena, "%s/kcache-worker", path_folder(&self.arena, program)),
        .most_workers = settings->workers ? settings->workers : capacity_measure(),
    };
    return cache_start(&self.cache, loop, &options, error);
}

static enum claim daemon_start(uv_loop_t *loop, struct error *error)
{
    const struct settings *settings = &self.settings;
    if (!settings_load(&self.settings, &self.arena, error))
        return CLAIM_FAILED;
    self.server = (struct server){.loop = loop, .cache = &self.cache};
    if (self.mode == MODE_PRIVATE)
        return cache_open(loop, error) && server_start(&self.server, STARTER_FD, error)
                   ? CLAIM_OURS
                   : CLAIM_FAILED;

    const char *socket = settings_socket(settings, &self.arena);
    enum claim claim = home_claim(&self.home, settings->folder, socket, error);
    if (claim != CLAIM_OURS)
        return claim;
    self.server.home = &self.home;
    if (self.mode == MODE_ON_DEMAND) {
        home_take_log(&self.home);
        self.server.idle_milliseconds = settings->idle_milliseconds;
    }

    int fd = cache_open(loop, error) ? home_listen(&self.home, error) : -1;
    if (fd < 0 || !server_start(&self.server, fd, error))
        return CLAIM_FAILED;
    log_line("kcached " KCACHE_RELEASE " serves %s with up to %zu workers", socket,
             self.cache.pool.most);
    return CLAIM_OURS;
}

/* Tells the client that started this daemon why it failed, or else to go ahead and connect. */
static void starter_tell(const struct error *error)
{
    struct channel starter;
    struct error ignored;
    channel_init(&starter, STARTER_FD);
    if (error) {
        struct failure failure = failure_of(error);
        channel_send(&starter, MESSAGE_FAILURE, 0, &failure);
    } else {
        channel_send(&starter, MESSAGE_DONE, 0, NULL);
    }
    channel_flush(&starter, &ignored);
    channel_release(&starter);
}

static void handle_close(uv_handle_t *handle, void *unused)
{
    (void)unused;
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

static int daemon_run(void)
{
    if (self.mode != MODE_BY_HAND)
        starter_disown();
    process_prepare();

    struct error error;
    uv_loop_t *loop = uv_default_loop();
    enum claim claim = daemon_start(loop, &error);
    if (self.mode == MODE_ON_DEMAND || (self.mode == MODE_PRIVATE && claim != CLAIM_OURS))
        starter_tell(claim == CLAIM_FAILED ? &error : NULL);
    if (claim != CLAIM_OURS) {
        log_line("%s", error.text);
        return EXIT_FAILURE;
    }

    uv_run(loop, UV_RUN_DEFAULT);
    cache_release(&self.cache);
    uv_walk(loop, handle_close, NULL);
    uv_run(loop, UV_RUN_DEFAULT);
    uv_loop_close(loop);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    const char *flag = argc == 2 ? argv[1] : "";
    if (text_equal(flag, "--help") || text_equal(flag, "-h"))
        return fputs(usage, stdout) < 0;
    if (text_equal(flag, "--version"))
        return puts("kcached " KCACHE_RELEASE) < 0;

    if (text_equal(flag, "--on-demand")) {
        self.mode = MODE_ON_DEMAND;
    } else if (text_equal(flag, "--private")) {
        self.mode = MODE_PRIVATE;
    } else if (argc > 1) {
        fputs(usage, stderr);
        return 2;
    }
    return daemon_run();
}
