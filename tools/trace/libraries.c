/* Records the shared libraries of a process, and the folders in which its loader looks for them. */
#include "tools/trace/recorder.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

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

/* This runs again at the end, for the plugins that were loaded meanwhile. */
__attribute__((constructor, destructor)) static void libraries_record(void)
{
    struct link_map *program = recorder_log() ? dlopen(NULL, RTLD_LAZY) : NULL;
    for (struct link_map *object = program; object; object = object->l_next) {
        bool is_library = strchr(object->l_name, '/') && object->l_ld != _DYNAMIC;
        if (is_library)
            recorder_add(TRACE_LIBRARY, object->l_name, true);
        if (is_library || object == program)
            folders_record(object);
    }
}
