#include "hook/adapters.h"

#include "client/exec.h"
#include "client/files/program_id.h"
#include "lib/base/file.h"
#include "proto/limits.h"

#include <dlfcn.h>

#define PYTHON_FILE_INPUT 257 /* Py_file_input */

static const struct adapter {
    const char *name, *extension, *folder;
} adapters[] = {
#define X(name, extension, folder) {name, extension, folder},
    ADAPTERS(X)
#undef X
};

/* These functions are all in Python's stable ABI. */
struct python {
    void *(*compile)(const char *text, const char *path, int start);
    void *(*module_run)(const char *name, void *code, const char *path);
    void (*release)(void *object);
    int (*error_matches)(void *type);
    void (*error_clear)(void);
    void **exception;
};

static struct python python_find(void)
{
    dlsym_function *find = libc_dlsym();
    return (struct python){
        find(RTLD_DEFAULT, "Py_CompileString"), find(RTLD_DEFAULT, "PyImport_ExecCodeModuleEx"),
        find(RTLD_DEFAULT, "Py_DecRef"),        find(RTLD_DEFAULT, "PyErr_ExceptionMatches"),
        find(RTLD_DEFAULT, "PyErr_Clear"),      find(RTLD_DEFAULT, "PyExc_Exception")};
}

/* Returns false if an exception such as KeyboardInterrupt must reach the program. */
static bool module_start(struct arena *arena, const struct settings *settings, const char *name)
{
    struct python python = python_find();
    Dl_info hook;
    if (!python.module_run || !python.exception || !dladdr((void *)python_module_lookup, &hook))
        return true;
    const char *path = arena_format(arena, "%s/" EXEC_PYTHON_FOLDER "/adapters/start.py",
                                    path_folder(arena, path_resolve(arena, hook.dli_fname)));
    struct loaded_file file;
    struct error error;
    if (!file_load(arena, path, LIMIT_FILE_BYTES, NULL, &file, &error)) {
        log_note(settings, "cannot start the adapter for %s: %s", name, error.text);
        return true;
    }

    void *code = python.compile((const char *)file.content.data, path, PYTHON_FILE_INPUT);
    void *module =
        code ? python.module_run(arena_format(arena, "_kcache_%s", name), code, path) : NULL;
    python.release(code);
    python.release(module);
    if (module || !python.error_matches(*python.exception))
        return module;
    python.error_clear();
    log_note(settings, "cannot start the adapter for %s: this Python cannot run %s", name, path);
    return true;
}

/* If the result is NULL while an exception is set, Python's import raises that exception. */
void *python_module_lookup(void *handle, const char *name)
{
    bool proceeds = true;
    Dl_info module;
    for (size_t i = 0; i < COUNT_OF(adapters); i++) {
        if (!text_equal(name + strlen(PYTHON_INIT_PREFIX), adapters[i].extension) ||
            (*adapters[i].folder && (!dladdr(libc_dlsym()(handle, name), &module) ||
                                     !strstr(module.dli_fname, adapters[i].folder))))
            continue;
        struct arena arena = {0};
        struct error ignored;
        /* The adapter starts even if a setting is invalid, so that it can refuse a compile. */
        struct settings settings;
        settings_load(&settings, &arena, NULL, &ignored);
        proceeds = settings_skip(&settings, adapters[i].name) ||
                   module_start(&arena, &settings, adapters[i].name);
        arena_release(&arena);
    }
    return proceeds ? libc_dlsym()(handle, name) : NULL;
}

void kcache_hook_bypass(const char *tool, const char *title, const char *kind, const char *detail)
{
    struct error ignored;
    exec_note_bypass(client_resolve(NULL, &ignored), tool, title, (struct pair){kind, detail});
}

bool kcache_hook_refuse(const char *tool)
{
    struct error cause;
    const kcache_client *client = client_resolve(NULL, &cause);
    bool refuses = client ? client->settings.cached_only : exec_must_refuse("", &cause);
    if (refuses)
        summary_add(tool, SUMMARY_FAILURE);
    return refuses;
}

bool kcache_hook_file_id(const char *path, struct hash_text *id)
{
    struct arena arena = {0};
    struct error ignored;
    struct program_id found;
    const kcache_client *client = client_resolve(NULL, &ignored);
    bool read =
        client && program_id_read(path, program_ids_path(&arena, &client->settings), &found);
    if (read)
        *id = hash_format(found.hash);
    arena_release(&arena);
    return read;
}
