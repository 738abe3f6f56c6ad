/* dlsym, wrapped: most frameworks open NVRTC themselves, and look its functions up by name. */
#include "client/hook/nvrtc/exports.h"

#include <dlfcn.h>

/* The C library resolves RTLD_NEXT and RTLD_DEFAULT from its return address, so every other name
 * must reach it by a jump, at any level of optimisation. */
#if defined(__clang__)
#define JUMPS
#define JUMP __attribute__((musttail)) return
#else
#define JUMPS __attribute__((optimize("O2")))
#define JUMP return
#endif

__attribute__((noinline)) static void *nvrtc_lookup(void *handle, const char *name)
{
    void *function = libc_dlsym()(handle, name);
    /* The program's "NVRTC" may wrap another, and we are in front of it already. */
    if (library_contains(__builtin_return_address(0)))
        return function;
    struct nvrtc_library *library = library_holding(function);
    if (library)
        return export_for(library, name, function);

    /* It is our own export, which must not show where the program has no NVRTC behind it. */
    Dl_info ours;
    Dl_info found;
    if (!function || !dladdr(function, &found) || !dladdr((void *)export_for, &ours) ||
        found.dli_fbase != ours.dli_fbase)
        return function;
    library = library_linked_to(__builtin_return_address(0));
    function = libc_dlsym()(library ? library->handle : RTLD_NEXT, name);
    return library && function ? export_for(library, name, function) : function;
}

/* No strncmp: a sanitizer calls dlsym before its own strncmp is ready. RTLD_NEXT comes from another
 * wrapper, which wants what is behind itself. */
EXPORTED void *our_dlsym(void *handle, const char *name) __asm__("dlsym");
JUMPS void *our_dlsym(void *handle, const char *name)
{
    bool is_nvrtc =
        name[0] == 'n' && name[1] == 'v' && name[2] == 'r' && name[3] == 't' && name[4] == 'c';
    dlsym_function *next = is_nvrtc && handle != RTLD_NEXT ? nvrtc_lookup : libc_dlsym();
    JUMP next(handle, name);
}
