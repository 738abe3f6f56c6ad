#include "hook/nvrtc/private_program.h"

#include "client/exec.h"

#include <stdlib.h>
#include <unistd.h>

/* A caller that passes fewer words is unharmed, because the rest are only read from its stack. */
#define PARAMETERS                                                                                 \
    word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k, word l
#define ARGUMENTS a, b, c, d, e, f, g, h, i, j, k, l

typedef word private_function(PARAMETERS);

/* NVRTC writes the working folder into its intermediate code, which is the key of the driver's
 * cache. So that a compile hits from any folder, the folder has this name while the compile runs.
 * NVRTC learns the name from PWD and from getcwd. */
#define WORKING_FOLDER "/proc/self/cwd"
static _Thread_local bool hides_folder;

EXPORTED char *hook_getcwd(char *buffer, size_t size) __asm__("getcwd");
char *hook_getcwd(char *buffer, size_t size)
{
    static void *next;
    char *(*libc_getcwd)(char *, size_t) = libc_function(&next, "getcwd");
    return hides_folder && buffer && size >= sizeof WORKING_FOLDER
               ? memcpy(buffer, WORKING_FOLDER, sizeof WORKING_FOLDER)
               : libc_getcwd(buffer, size);
}

/* An allocator may call getenv while it starts, and a lookup of the C library's would allocate.
 * secure_getenv differs only in a setuid program, which has no hook. */
EXPORTED char *hook_getenv(const char *name) __asm__("getenv");
char *hook_getenv(const char *name)
{
    return hides_folder && text_equal(name, "PWD") ? NULL : secure_getenv(name);
}

int private_program_compile(const struct nvrtc_library *library, const word arguments[6])
{
    struct error ignored;
    const kcache_client *client = client_resolve(NULL, &ignored);
    hides_folder = client && !settings_skip(&client->settings, TOOL_DRIVER) &&
                   access(WORKING_FOLDER, F_OK) == 0;
    int result = library_call(library, "nvrtcCompileProgram", arguments);
    hides_folder = false;
    return result;
}

static word private_create(const struct nvrtc_library *library, PARAMETERS)
{
    private_function *function =
        library ? (private_function *)libc_dlsym()(library->handle, PRIVATE_CREATE) : NULL;
    if (!function)
        return NVRTC_ERROR_INTERNAL_ERROR;

    struct error ignored;
    kcache_client *client = client_resolve(NULL, &ignored);
    exec_note_bypass(client, SUMMARY_NVRTC, NULL,
                     (struct pair){"function", "the program called " PRIVATE_CREATE
                                               ", which only the driver's layer can serve"});
    return function(ARGUMENTS);
}

EXPORTED word linked_private_create(PARAMETERS) __asm__(PRIVATE_CREATE);
word linked_private_create(PARAMETERS)
{
    return private_create(library_linked_to(__builtin_return_address(0)), ARGUMENTS);
}

#define ENTRY(index)                                                                               \
    static word entry_##index(PARAMETERS)                                                          \
    {                                                                                              \
        return private_create(library_at(index), ARGUMENTS);                                       \
    }
ENTRY(0)
ENTRY(1)
ENTRY(2)
ENTRY(3)

void *private_create_for(const struct nvrtc_library *library)
{
    static private_function *const entries[MAX_LIBRARIES] = {entry_0, entry_1, entry_2, entry_3};
    return (void *)entries[library->index];
}
