#include "daemon/worker/files/vfs.h"

#include "lib/base/path.h"
#include "lib/base/reader.h"
#include "proto/limits.h"

#include <uthash.h>

struct identity {
    uint64_t device, inode;
};

struct sighting {
    struct supply supply;
    struct identity identity;
    size_t index; /* In the manifest. */
    bool opened;
    UT_hash_handle by_path, by_identity, by_spelling;
};

static const struct supply absent = {.kind = PATH_ABSENT};
static const struct supply made_up_folder = {.kind = PATH_FOLDER};

void view_release(struct view *view)
{
    HASH_CLEAR(by_path, view->by_path);
    HASH_CLEAR(by_identity, view->by_identity);
    HASH_CLEAR(by_spelling, view->by_spelling);
    buffer_release(&view->memo);
}

const char *view_folder(const struct view *view)
{
    return text_is_empty(view->request->folder) ? VIEW_FOLDER : view->request->folder;
}

static bool has_fixed_names(const struct request *request)
{
    return request->rewrite && text_is_empty(request->folder);
}

const char *view_program(const struct view *view)
{
    const struct request *request = view->request;
    return has_fixed_names(request) ? arena_format(view->arena, "./%s", request->name)
                                    : request->name;
}

bool view_covers(const struct view *view, const char *path)
{
    return !view->real_disk || text_after(path, ROOT_PREFIX);
}

void view_refuse(struct view *view, const char *call, const char *path)
{
    if (!view->error.status)
        error_set(&view->error, STATUS_UNTRACKED, "the compiler called %s on %s", call, path);
}

const char *padding_remove(struct arena *arena, const char *text)
{
    static const char padded[] = ">" PADDING;
    if (!strstr(text, padded))
        return text;
    struct buffer result = {0};
    for (const char *found; (found = strstr(text, padded)); text = found + strlen(padded))
        buffer_append(&result, text, (size_t)(found - text) + 1);
    buffer_append_text(&result, text);
    return buffer_finish_text(&result, arena);
}

/* NVRTC looks on disk for texts that it already has in memory, only to date them. A rewritten
 * request without debug information does not depend on what it would find. */
static bool names_memory(const struct view *view, const char *path)
{
    const struct request *request = view->request;
    if (text_equal(path, "__nv_nvrtc_builtin_header.h") || text_equal(path, "__nv_name_map"))
        return true;
    if (!has_fixed_names(request))
        return false;
    LIST_EACH (header, &request->headers)
        if (text_equal(header->name, path))
            return true;
    return text_equal(path, request->name);
}

static void supply_fetch(struct view *view, const char *path, struct supply *supply)
{
    *supply = *supplier_get(view->supplier, path);
    view->input_bytes += supply->content.size;
    if (supply->failure.status)
        failure_raise(&supply->failure, &view->error);
    else if (supply->kind == PATH_FILE && view->inputs.count == LIMIT_HEADERS)
        error_set(&view->error, STATUS_LIMIT, "one compile may read at most %zu headers",
                  LIMIT_HEADERS);
    else if (view->input_bytes > LIMIT_HEADERS_BYTES)
        error_set(&view->error, STATUS_LIMIT, "one compile may read at most %zu MiB of headers",
                  LIMIT_HEADERS_BYTES / MIB);
    else if (view->manifest.dependencies.count == LIMIT_PATHS)
        error_set(&view->error, STATUS_LIMIT, "one compile may look at at most %zu paths",
                  LIMIT_PATHS);
}

static void spelling_record(struct view *view, struct sighting *sighting, const char *path)
{
    const char *spelling = path_normalize(view->arena, path);
    struct sighting *twin;
    HASH_FIND(by_spelling, view->by_spelling, spelling, strlen(spelling), twin);
    if (!twin)
        HASH_ADD_KEYPTR(by_spelling, view->by_spelling, spelling, strlen(spelling), sighting);
    else if (memcmp(&twin->identity, &sighting->identity, sizeof twin->identity) != 0)
        view->needs_padding = true;
}

static void file_record(struct view *view, struct sighting *sighting, struct dependency *dependency)
{
    dependency->content = hash_of(sighting->supply.content);
    LIST_PUSH(view->arena, &view->inputs, sighting->supply.content);

    struct sighting *same;
    sighting->identity = (struct identity){sighting->supply.device, sighting->supply.inode};
    HASH_FIND(by_identity, view->by_identity, &sighting->identity, sizeof(struct identity), same);
    if (same)
        dependency->same_as = same->index + 1;
    else
        HASH_ADD(by_identity, view->by_identity, identity, sizeof(struct identity), sighting);

    if (text_after(dependency->path, ROOT_PREFIX))
        spelling_record(view, sighting, dependency->path);
}

static struct sighting *sighting_add(struct view *view, const char *path)
{
    struct sighting *sighting = arena_new(view->arena, 1, sizeof *sighting);
    supply_fetch(view, path, &sighting->supply);
    if (view->error.status)
        return NULL;

    struct dependency dependency = {arena_text(view->arena, path), sighting->supply.kind, {{0}}, 0};
    sighting->index = view->manifest.dependencies.count;
    if (dependency.kind == PATH_FILE)
        file_record(view, sighting, &dependency);
    LIST_PUSH(view->arena, &view->manifest.dependencies, dependency);
    HASH_ADD_KEYPTR(by_path, view->by_path, dependency.path, strlen(path), sighting);

    uint8_t signature[sizeof(uint64_t)];
    number_put(signature, sighting->supply.signature, sizeof signature);
    buffer_append(&view->memo, signature, sizeof signature);
    return sighting;
}

void view_recall(struct view *view, const char *path)
{
    struct sighting *sighting;
    HASH_FIND(by_path, view->by_path, path, strlen(path), sighting);
    if (!sighting)
        sighting_add(view, path);
}

/* Later NVRTCs put the working folder before a relative path. This takes it off again, and
 * the "./" of view_program. */
static const char *path_relative(const struct view *view, const char *path)
{
    const char *folder = view_folder(view);
    const char *rest = text_after(path, folder);
    bool within = rest && (*rest == '/' || text_ends_with(folder, "/"));
    path = within ? rest + strspn(rest, "/") : path;
    return has_fixed_names(view->request) && text_after(path, "./") ? path + strlen("./") : path;
}

const struct supply *view_look(struct view *view, const char *path, bool opening)
{
    const char *program = *view->request->name ? view->request->name : DEFAULT_PROGRAM_NAME;
    const char *relative = path_relative(view, path);
    view->saw_program |= text_equal(path, program) || text_equal(relative, program);
    if (view->error.status)
        return &absent;
    if (text_is_empty(view->request->folder))
        path = relative;
    if (text_after(path, VIEW_FOLDER_ROOT)) {
        if (opening)
            view_refuse(view, "fopen", "a path made from the working folder");
        return &made_up_folder;
    }

    path = padding_remove(view->arena, path);
    struct sighting *sighting;
    HASH_FIND(by_path, view->by_path, path, strlen(path), sighting);
    if (!sighting && (opening || !names_memory(view, relative)))
        sighting = sighting_add(view, path);
    if (!sighting)
        return &absent;
    sighting->opened |= opening;
    return &sighting->supply;
}

bool view_reopened_link(const struct view *view, size_t recalled)
{
    const struct dependencies *all = &view->manifest.dependencies;
    bool *linked = arena_new(view->arena, all->count, sizeof *linked);
    LIST_EACH (dependency, all)
        if (dependency_is_link(view->arena, &view->manifest, dependency))
            linked[dependency->same_as - 1] = true;

    for (const struct sighting *each = view->by_path; each; each = each->by_path.next) {
        size_t same_as = all->items[each->index].same_as;
        size_t first = same_as ? same_as - 1 : each->index;
        if (each->opened && first < recalled && linked[first])
            return true;
    }
    return false;
}
