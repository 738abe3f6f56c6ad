#include "hook/nvrtc/private_compile.h"

#include "client/exec.h"
#include "hook/nvrtc/program.h"

/* A caller that passes fewer words is unharmed, because the rest are only read from its stack. */
#define PARAMETERS                                                                                 \
    word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k, word l
#define ARGUMENTS a, b, c, d, e, f, g, h, i, j, k, l

typedef word private_function(PARAMETERS);

static word private_compile(const struct nvrtc_library *library, PARAMETERS)
{
    private_function *function =
        library ? (private_function *)libc_dlsym()(library->handle, PRIVATE_COMPILE) : NULL;
    if (!function)
        return NVRTC_ERROR_INTERNAL_ERROR;
    struct hooked_program *program = program_find(a);
    if (program && program->state == PROGRAM_FRESH)
        program->state = PROGRAM_BYPASSED;

    struct error ignored;
    kcache_client *client = client_resolve(NULL, &ignored);
    exec_note_bypass(client, SUMMARY_NVRTC, program ? program->name : NULL,
                     (struct pair){"function", "the program called " PRIVATE_COMPILE});
    return function(ARGUMENTS);
}

EXPORTED word linked_private_compile(PARAMETERS) __asm__(PRIVATE_COMPILE);
word linked_private_compile(PARAMETERS)
{
    return private_compile(library_linked_to(__builtin_return_address(0)), ARGUMENTS);
}

#define ENTRY(index)                                                                               \
    static word entry_##index(PARAMETERS)                                                          \
    {                                                                                              \
        return private_compile(library_at(index), ARGUMENTS);                                      \
    }
ENTRY(0)
ENTRY(1)
ENTRY(2)
ENTRY(3)

void *private_compile_for(const struct nvrtc_library *library)
{
    static private_function *const entries[MAX_LIBRARIES] = {entry_0, entry_1, entry_2, entry_3};
    return (void *)entries[library->index];
}
