/* kcached is the daemon that serves the cache. It reads its settings, locks its folder, and runs
 * the event loop until the server stops. */
#include "daemon/log.h"
#include "daemon/server/server.h"
#include "lib/base/memory.h"
#include "lib/base/process.h"
#include "lib/base/version.h"
#include "proto/channel.h"
#include "proto/limits.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <malloc.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>
#include <zstd.h>

#define PRIVATE_STORE_BYTES (256 * MIB)

/* These objects are static so that they need no cleanup, whichever step of the start fails. */
static struct {
    struct arena arena;
    struct store_options store;
    struct server server;
} self;

static const char usage[] =
    "Usage: kcached [--system] [--set KEY=VALUE]...\n"
    "\n"
    "Runs the kcache daemon in the foreground, logging to stderr, until SIGTERM or SIGINT.\n"
    "There is seldom a need to: the first client starts a daemon by itself.\n"
    "`kcache config` lists the settings, and SIGHUP has it read them again.\n"
    "\n"
    "Options:\n"
    "  --system         serve every user, at KCACHE_SYSTEM_SOCKET\n"
    "  --set KEY=VALUE  override a setting\n"
    "\n"
    "Example:\n"
    "  kcached --set dir=/var/tmp/kernels --set max_size=2G\n";

/* Detaches the daemon from the terminal, working folder and descriptors that it inherited from the
 * client that started it. */
static void starter_detach(void)
{
    setsid();
    if (chdir("/") != 0)
        log_line(LOG_WARNING, "cannot leave the working folder");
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
    memory_failure_set_fatal();
    self.store.mode = 0666 & ~umask(0077);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

static bool cache_open(struct server *server, struct error *error)
{
    char program[PATH_MAX];
    size_t size = sizeof program;
    if (uv_exepath(program, &size) != 0)
        return FAIL(error, STATUS_DAEMON, "cannot find my own folder: is /proc mounted?");

    const char *programs = path_folder(&self.arena, program);
    struct cache_options options = {
        .store = self.store,
        .is_private = server->mode == MODE_PRIVATE,
        .folder = server->lockfile.folder,
        .on_control = session_on_control,
        .worker_program = arena_format(&self.arena, "%s/kcache-worker", programs),
        .remote_program = arena_format(&self.arena, "%s/kcache-remote", programs),
    };
    options.store.has_quotas = server->mode == MODE_SYSTEM;
    options.store.publishes = server->mode != MODE_PRIVATE;
    options.store.max_bytes = options.store.path ? INT64_MAX : PRIVATE_STORE_BYTES;
    if (!options.is_private) {
        options.store.path =
            arena_format(&self.arena, "%s/" STORE_FILE_NAME, server->lockfile.folder);
        options.store.max_bytes = server->config->cache.max_bytes;
    }
    if (options.store.publishes && !options.store.has_quotas && *server->config->settings.mirror) {
        options.store.mirror = arena_text(&self.arena, server->config->settings.mirror);
    }
    return cache_start(&server->cache, server->loop, &options, &server->config->cache, error);
}

static enum claim lockfile_take(struct server *server, struct error *error)
{
    struct settings settings = server->config->settings;
    if (server->mode == MODE_ON_DEMAND)
        settings.socket = "";
    else if (server->mode == MODE_SYSTEM && !*settings.socket)
        settings.socket = settings.system_socket;
    server->lockfile = (struct lockfile){
        .folder = arena_text(&self.arena, settings.folder),
        .socket = arena_text(&self.arena, settings_socket(&settings, &self.arena)),
        .activated = server->systemd.socket >= 0,
        .is_public = server->mode == MODE_SYSTEM,
    };
    enum claim claim = lockfile_claim(&server->lockfile, error);
    if (claim == CLAIM_OURS && server->mode == MODE_ON_DEMAND)
        lockfile_take_log(&server->lockfile);
    return claim;
}

/* This runs before the store is opened, because an old SQLite would take its own errors for damage.
 */
static bool libraries_check(struct error *error)
{
    return version_check("SQLite", sqlite3_libversion(), MINIMUM_SQLITE3, STATUS_DAEMON, error) &&
           version_check("zstd", ZSTD_versionString(), MINIMUM_LIBZSTD, STATUS_DAEMON, error) &&
           version_check("libuv", uv_version_string(), MINIMUM_LIBUV, STATUS_DAEMON, error);
}

static enum claim daemon_start(struct server *server, struct error *error)
{
    if (!libraries_check(error) || !systemd_find(&server->systemd, error) ||
        !(server->config = daemon_config_new(server->mode, &server->flags, error)))
        return CLAIM_FAILED;
    if (server->mode == MODE_PRIVATE)
        return cache_open(server, error) && server_start(server, STARTER_FD, error) ? CLAIM_OURS
                                                                                    : CLAIM_FAILED;

    enum claim claim = lockfile_take(server, error);
    if (claim != CLAIM_OURS)
        return claim;
    int fd = server->lockfile.activated ? server->systemd.socket
                                        : lockfile_listen(&server->lockfile, error);
    if (fd < 0 || !cache_open(server, error) || !server_start(server, fd, error))
        return CLAIM_FAILED;
    log_line(LOG_INFO, "kcached " KCACHE_RELEASE " serves %s with up to %zu workers",
             server->lockfile.activated ? "the socket from systemd" : server->lockfile.socket,
             server->cache.pool.max);
    return CLAIM_OURS;
}

/* Tells the client that started this daemon why the start failed, or that the client may
 * connect. */
static void starter_notify(const struct error *error)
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
    channel_flush(&starter, -1, &ignored);
    channel_release(&starter);
}

static void handle_close(uv_handle_t *handle, void *unused)
{
    (void)unused;
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

/* glibc reserves 64 MiB of addresses for each thread's heap, which could use up a low `ulimit -v`.
 */
static void address_space_spare(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
        mallopt(M_ARENA_MAX, 1);
}

static int daemon_run(struct server *server)
{
    if (server->mode == MODE_ON_DEMAND || server->mode == MODE_PRIVATE)
        starter_detach();
    if (server->mode == MODE_ON_DEMAND)
        process_limits_reset();
    process_prepare();
    address_space_spare();

    struct error error;
    uv_loop_t *loop = server->loop = uv_default_loop();
    enum claim claim = daemon_start(server, &error);
    if (server->mode == MODE_ON_DEMAND || (server->mode == MODE_PRIVATE && claim != CLAIM_OURS))
        starter_notify(claim == CLAIM_FAILED ? &error : NULL);
    if (claim != CLAIM_OURS) {
        log_line(LOG_ERR, "%s", error.text);
        return EXIT_FAILURE;
    }

    /* Requests that outlive their peers may still add to the statistics. Writing those counts takes
     * a second run of the loop. */
    uv_run(loop, UV_RUN_DEFAULT);
    stats_flush(&server->cache.state.stats);
    uv_run(loop, UV_RUN_DEFAULT);
    cache_state_release(&server->cache.state);
    uv_walk(loop, handle_close, NULL);
    uv_run(loop, UV_RUN_DEFAULT);
    uv_loop_close(loop);
    return EXIT_SUCCESS;
}

/* Only --set and --system are for people. The client library starts daemons with the other
 * flags. */
static bool flag_read(const char *flag, const char *next, int *index)
{
    struct server *server = &self.server;
    const char *setting = text_after(flag, "--set=");
    if (text_equal(flag, "--set") && (setting = next))
        ++*index;
    if (setting && strchr(setting, '=')) {
        const char *key = arena_format(&self.arena, "%.*s", (int)strcspn(setting, "="), setting);
        LIST_PUSH(&self.arena, &server->flags, {key, strchr(setting, '=') + 1});
    } else if (text_equal(flag, "--system")) {
        server->mode = MODE_SYSTEM;
    } else if (text_equal(flag, "--on-demand")) {
        server->mode = MODE_ON_DEMAND;
    } else {
        server->mode = MODE_PRIVATE;
        if ((self.store.path = text_after(flag, "--read-bundle=")))
            self.store.role = STORE_BUNDLE;
        else if ((self.store.path = text_after(flag, "--write-bundle=")))
            self.store.role = STORE_NEW_BUNDLE;
        return self.store.path || text_equal(flag, "--private");
    }
    return true;
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        if (text_equal(argv[i], "--help") || text_equal(argv[i], "-h"))
            return fputs(usage, stdout) < 0;
        if (text_equal(argv[i], "--version"))
            return puts("kcached " KCACHE_RELEASE) < 0;
        if (!flag_read(argv[i], argv[i + 1], &i)) {
            fputs(usage, stderr);
            return 2;
        }
    }
    return daemon_run(&self.server);
}
