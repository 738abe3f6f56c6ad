/* Records the shared libraries of a process, and the folders in which its loader looks for them. */
#include "tools/trace/recorder.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static void folders_record(struct link_map *object)
{
    Dl_serinfo size;
    Dl_serinfo *search =
        dlinfo(object, RTLD_DI_SERINFOSIZE, &size) == 0 ? malloc(size.dls_size) : NULL;
    if (!search)
        return;
    *search = size;
    const Dl_serpath *folders = search->dls_serpath;
    if (dlinfo(object, RTLD_DI_SERINFO, search) == 0)
        for (unsigned i = 0; i < search->dls_cnt; i++)
            recorder_add(TRACE_LIBRARY_FOLDER, folders[i].dls_name, true);
    free(search);
}

static struct link_map *program;

static bool is_library(const struct link_map *object)
{
    return strchr(object->l_name, '/') && object->l_ld != _DYNAMIC;
}

/* This is safe in a signal handler. */
static void names_record(void)
{
    for (const struct link_map *object = program; object; object = object->l_next)
        if (is_library(object))
            recorder_add(TRACE_LIBRARY, object->l_name, true);
}

/* This runs again before any library goes, for the plugins that were loaded meanwhile. Replacing
 * dlopen instead would change whose search path applies. */
__attribute__((constructor, destructor)) static void libraries_record(void)
{
    if (!program && recorder_log())
        program = dlopen(NULL, RTLD_LAZY);
    names_record();
    for (struct link_map *object = program; object; object = object->l_next)
        if (is_library(object) || object == program)
            folders_record(object);
}

REPLACE(int, dlclose, void *library)
{
    libraries_record();
    return NEXT(dlclose)(library);
}

REPLACE(void, _exit, int status)
{
    names_record();
    syscall(SYS_exit_group, status);
}

REPLACE(void, _Exit, int status)
{
    our__exit(status);
}
