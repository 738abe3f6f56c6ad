/* Wraps dlsym, because most frameworks open NVRTC themselves and look its functions up by name.
 * Python also calls dlsym when it imports a framework. */
#include "hook/adapters.h"
#include "hook/nvrtc/exports.h"
#include "hook/nvrtc/private_program.h"

#include <dlfcn.h>

/* The C library resolves RTLD_NEXT and RTLD_DEFAULT from dlsym's return address. So a lookup of any
 * name outside NVRTC must reach the C library by a tail call, at any level of optimisation. */
#if defined(__clang__)
#define TAIL_CALLER
#define TAIL_CALL __attribute__((musttail)) return
#else
#define TAIL_CALLER __attribute__((optimize("O2")))
#define TAIL_CALL return
#endif

__attribute__((noinline)) static void *nvrtc_lookup(void *handle, const char *name)
{
    void *function = libc_dlsym()(handle, name);
    /* The program's "NVRTC" may be a wrapper that looks up another NVRTC. The hook already
     * intercepts the wrapper, so the wrapper gets the real function. */
    if (library_contains(__builtin_return_address(0)))
        return function;
    struct nvrtc_library *library = library_holding(function);
    if (library)
        return export_for(library, name, function);

    /* If the lookup found the hook's own export, look behind it. The export must stay hidden if the
     * program has no NVRTC. */
    Dl_info ours;
    Dl_info found;
    if (!function || !dladdr(function, &found) || !dladdr((void *)export_for, &ours) ||
        found.dli_fbase != ours.dli_fbase)
        return function;
    library = library_linked_to(__builtin_return_address(0));
    function = libc_dlsym()(library ? library->handle : RTLD_NEXT, name);
    return library && function ? export_for(library, name, function) : function;
}

/* strncmp cannot be used here, because a sanitizer calls dlsym before its own strncmp is ready. */
static bool name_starts_with(const char *name, const char *prefix)
{
    while (*prefix && *name == *prefix)
        name++, prefix++;
    return !*prefix;
}

/* A lookup with RTLD_NEXT comes from another wrapper, which wants the function behind itself. */
EXPORTED void *hook_dlsym(void *handle, const char *name) __asm__("dlsym");
TAIL_CALLER void *hook_dlsym(void *handle, const char *name)
{
    bool is_nvrtc = name_starts_with(name, "nvrtc") || name_starts_with(name, PRIVATE_CREATE);
    dlsym_function *next = handle == RTLD_NEXT ? libc_dlsym()
                           : is_nvrtc          ? nvrtc_lookup
                           : handle != RTLD_DEFAULT && name_starts_with(name, PYTHON_INIT_PREFIX)
                               ? python_module_lookup
                               : libc_dlsym();
    TAIL_CALL next(handle, name);
}
