#include "hook/nvrtc/library.h"

#include "client/transport/lock.h"

#include <dlfcn.h>
#include <link.h>

static struct nvrtc_library libraries[MAX_LIBRARIES];
static size_t library_count;

dlsym_function *libc_dlsym(void)
{
    static const char *const versions[] = {"GLIBC_2.34", "GLIBC_2.2.5", "GLIBC_2.17"};
    static dlsym_function *found;
    dlsym_function *function = __atomic_load_n(&found, __ATOMIC_RELAXED);
    for (size_t i = 0; !function && i < COUNT_OF(versions); i++)
        function = (dlsym_function *)dlvsym(RTLD_NEXT, "dlsym", versions[i]);
    __atomic_store_n(&found, function, __ATOMIC_RELAXED);
    return function;
}

void *libc_function(void **known, const char *name)
{
    void *function = __atomic_load_n(known, __ATOMIC_RELAXED);
    if (!function)
        __atomic_store_n(known, function = libc_dlsym()(RTLD_NEXT, name), __ATOMIC_RELAXED);
    return function;
}

struct nvrtc_library *library_holding(const void *function)
{
    Dl_info theirs;
    Dl_info ours;
    if (!function || !dladdr(function, &theirs) || !dladdr(libraries, &ours) ||
        theirs.dli_fbase == ours.dli_fbase)
        return NULL;
    void *handle = dlopen(theirs.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    if (!handle)
        return NULL;

    global_lock();
    size_t index = 0;
    while (index < library_count && libraries[index].handle != handle)
        index++;
    bool is_new = index == library_count && index < MAX_LIBRARIES;
    if (is_new)
        libraries[library_count++] =
            (struct nvrtc_library){index, handle, theirs.dli_fbase, theirs.dli_fname, NULL};
    global_unlock();
    if (!is_new)
        dlclose(handle);
    return index < MAX_LIBRARIES ? &libraries[index] : NULL;
}

static struct nvrtc_library *library_seen_from(const char *object)
{
    void *handle = object ? dlopen(object, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (!handle)
        return NULL;
    struct nvrtc_library *library = library_holding(libc_dlsym()(handle, "nvrtcCreateProgram"));
    dlclose(handle);
    return library;
}

static int nvrtc_object_match(struct dl_phdr_info *object, size_t size, void *name)
{
    (void)size;
    const char *base = text_base_name(object->dlpi_name);
    if (text_after(base, "libnvrtc") && !strstr(base, "builtins"))
        *(const char **)name = object->dlpi_name;
    return *(const char **)name != NULL;
}

/* A Python extension's NVRTC is not in the global scope, but is among that extension's
 * dependencies. The caller's dependencies are searched first, because two extensions may need
 * different major versions. */
struct nvrtc_library *library_linked_to(const void *caller)
{
    Dl_info object;
    struct nvrtc_library *library =
        dladdr(caller, &object) ? library_seen_from(object.dli_fname) : NULL;
    if (!library)
        library = library_holding(libc_dlsym()(RTLD_NEXT, "nvrtcCreateProgram"));
    const char *any = NULL;
    if (!library && dl_iterate_phdr(nvrtc_object_match, &any))
        library = library_seen_from(any);
    if (library)
        dlerror(); /* Hides the failed lookups above from the application. */
    return library;
}

bool library_contains(const void *code)
{
    Dl_info object;
    if (!dladdr(code, &object))
        return false;
    bool found = false;
    global_lock();
    for (size_t i = 0; i < library_count; i++)
        found |= libraries[i].base == object.dli_fbase;
    global_unlock();
    return found;
}

struct nvrtc_library *library_at(size_t index)
{
    return &libraries[index];
}

int library_call(const struct nvrtc_library *library, const char *name, const word arguments[6])
{
    nvrtc_function *function =
        library ? (nvrtc_function *)libc_dlsym()(library->handle, name) : NULL;
    if (!function)
        return NVRTC_ERROR_INTERNAL_ERROR;
    return function(arguments[0], arguments[1], arguments[2], arguments[3], arguments[4],
                    arguments[5]);
}
