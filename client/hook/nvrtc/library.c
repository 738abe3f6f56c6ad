#include "client/hook/nvrtc/library.h"

#include "client/transport/lock.h"

#include <dlfcn.h>
#include <link.h>

static struct real reals[MOST_REALS];
static size_t real_count;

dlsym_function *real_dlsym(void)
{
    static const char *const versions[] = {"GLIBC_2.34", "GLIBC_2.2.5", "GLIBC_2.17"};
    static dlsym_function *found;
    dlsym_function *function = __atomic_load_n(&found, __ATOMIC_RELAXED);
    for (size_t i = 0; !function && i < COUNT_OF(versions); i++)
        function = (dlsym_function *)dlvsym(RTLD_NEXT, "dlsym", versions[i]);
    __atomic_store_n(&found, function, __ATOMIC_RELAXED);
    return function;
}

struct real *real_holding(const void *function)
{
    Dl_info theirs;
    Dl_info ours;
    if (!function || !dladdr(function, &theirs) || !dladdr(reals, &ours) ||
        theirs.dli_fbase == ours.dli_fbase)
        return NULL;
    void *handle = dlopen(theirs.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    if (!handle)
        return NULL;

    clients_lock();
    size_t index = 0;
    while (index < real_count && reals[index].handle != handle)
        index++;
    bool is_new = index == real_count && index < MOST_REALS;
    if (is_new)
        reals[real_count++] =
            (struct real){index, handle, theirs.dli_fbase, theirs.dli_fname, NULL};
    clients_unlock();
    if (!is_new)
        dlclose(handle);
    return index < MOST_REALS ? &reals[index] : NULL;
}

static struct real *real_seen_from(const char *object)
{
    void *handle = object ? dlopen(object, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (!handle)
        return NULL;
    struct real *real = real_holding(real_dlsym()(handle, "nvrtcCreateProgram"));
    dlclose(handle);
    return real;
}

static int object_note(struct dl_phdr_info *object, size_t size, void *name)
{
    (void)size;
    const char *base = text_base_name(object->dlpi_name);
    if (text_after(base, "libnvrtc") && !strstr(base, "builtins"))
        *(const char **)name = object->dlpi_name;
    return *(const char **)name != NULL;
}

/* A Python extension's NVRTC is not in the global scope, but it is among that extension's own
 * needs. Those come first, since two extensions may need different major versions. */
struct real *real_linked_to(const void *caller)
{
    Dl_info object;
    struct real *real = dladdr(caller, &object) ? real_seen_from(object.dli_fname) : NULL;
    if (!real)
        real = real_holding(real_dlsym()(RTLD_NEXT, "nvrtcCreateProgram"));
    const char *any = NULL;
    if (!real && dl_iterate_phdr(object_note, &any))
        real = real_seen_from(any);
    if (real)
        dlerror(); /* The program must not find our failed guesses there. */
    return real;
}

bool real_contains(const void *code)
{
    Dl_info object;
    if (!dladdr(code, &object))
        return false;
    bool found = false;
    clients_lock();
    for (size_t i = 0; i < real_count; i++)
        found |= reals[i].base == object.dli_fbase;
    clients_unlock();
    return found;
}

struct real *real_at(size_t index)
{
    return &reals[index];
}

int real_call(const struct real *real, const char *name, const word arguments[6])
{
    real_function *function = real ? (real_function *)real_dlsym()(real->handle, name) : NULL;
    if (!function)
        return NVRTC_ERROR_INTERNAL_ERROR;
    return function(arguments[0], arguments[1], arguments[2], arguments[3], arguments[4],
                    arguments[5]);
}
