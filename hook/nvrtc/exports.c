#include "hook/nvrtc/exports.h"

#include "client/artifact.h"
#include "client/transport/lock.h"
#include "hook/nvrtc/compile.h"
#include "hook/nvrtc/private_program.h"

#define MAX_UNKNOWN_FUNCTIONS 16

#define PARAMETERS word a, word b, word c, word d, word e, word f
#define ARGUMENTS ((const word[6]){a, b, c, d, e, f})

/* One call that the application made to an NVRTC function. */
struct call {
    const char *name;
    const word *arguments;
    const void *caller;
};

/* The arguments arrive as words, whatever nvrtc.h says that they are. */
static void *pointer_of(word value)
{
    void *pointer;
    memcpy(&pointer, &value, sizeof pointer);
    return pointer;
}

static int forward(const struct call *call, const struct hooked_program *program)
{
    return library_call(program ? program->library : library_linked_to(call->caller), call->name,
                        call->arguments);
}

static int forward_compiled(const struct call *call, struct hooked_program *program)
{
    return !program || program_fall_back(program, call->name) ? forward(call, program)
                                                              : NVRTC_ERROR_INTERNAL_ERROR;
}

static int program_create_in(struct nvrtc_library *library, const word *arguments)
{
    int result = library_call(library, "nvrtcCreateProgram", arguments);
    /* The hooked program exists already if `library` is a wrapper whose own call to NVRTC came
     * through the hook. */
    if (result == NVRTC_SUCCESS && !program_find(*(word *)pointer_of(arguments[0])))
        program_add(library, *(word *)pointer_of(arguments[0]), pointer_of(arguments[1]),
                    pointer_of(arguments[2]), (int)arguments[3], pointer_of(arguments[4]),
                    pointer_of(arguments[5]));
    return result;
}

static int create_handle(const struct call *call)
{
    return program_create_in(library_linked_to(call->caller), call->arguments);
}

static int destroy_handle(const struct call *call)
{
    const word *handle = pointer_of(call->arguments[0]);
    struct hooked_program *program = handle ? program_find(*handle) : NULL;
    if (!program)
        return forward(call, NULL);
    const struct nvrtc_library *library = program->library;
    /* The hooked program is removed first, because another thread may get the same handle as soon
     * as NVRTC frees it. */
    program_remove(program);
    return library_call(library, call->name, call->arguments);
}

static int add_expression_handle(const struct call *call)
{
    struct hooked_program *program = program_find(call->arguments[0]);
    if (!program || program->state != PROGRAM_FRESH)
        return forward_compiled(call, program);
    int result = forward(call, program);
    if (result == NVRTC_SUCCESS)
        LIST_PUSH(&program->arena, &program->expressions,
                  arena_text(&program->arena, pointer_of(call->arguments[1])));
    return result;
}

static int compile_handle(const struct call *call)
{
    struct hooked_program *program = program_find(call->arguments[0]);
    int count = (int)call->arguments[1];
    const char *const *options = pointer_of(call->arguments[2]);
    bool valid = count == 0 || (count > 0 && options);
    for (int i = 0; valid && i < count; i++)
        valid = options[i];
    if (!program)
        return private_program_compile(library_linked_to(call->caller), call->arguments);
    if (program->state != PROGRAM_FRESH || !valid)
        return forward_compiled(call, program);

    for (int i = 0; i < count; i++)
        LIST_PUSH(&program->arena, &program->options, arena_text(&program->arena, options[i]));
    if (!program->arena.failed)
        return program_compile(program);
    program->state = PROGRAM_BYPASSED;
    return forward(call, program);
}

static int lowered_name_handle(const struct call *call)
{
    struct hooked_program *program = program_find(call->arguments[0]);
    const char *expression = pointer_of(call->arguments[1]);
    const char **result = pointer_of(call->arguments[2]);
    if (!program || program->state != PROGRAM_SERVED)
        return forward(call, program);
    if (!program->artifact || !expression || !result)
        return forward_compiled(call, program);
    LIST_EACH (pair, &program->artifact->record.lowered) {
        if (text_equal(pair->name, expression)) {
            *result = pair->value;
            return NVRTC_SUCCESS;
        }
    }
    return NVRTC_ERROR_NAME_EXPRESSION_NOT_VALID;
}

/* Handles nvrtcGetX and nvrtcGetXSize. If the compile produced no X, the call goes to NVRTC, whose
 * uncompiled program gives the same answer as a compiled program would. */
static int output_handle(const struct call *call)
{
    struct hooked_program *program = program_find(call->arguments[0]);
    void *place = pointer_of(call->arguments[1]);
    if (!program || program->state != PROGRAM_SERVED || !place)
        return forward(call, program);

    const struct image *image =
        program->artifact ? artifact_image(&program->artifact->record) : NULL;
    struct bytes content;
    if (strstr(call->name, "Log"))
        content = program->log;
    else if (!image) /* A compile that failed late may still have produced output. */
        return forward_compiled(call, program);
    else if (strstr(call->name, "PTX"))
        content = bytes_of(image->ptx, *image->ptx ? strlen(image->ptx) + 1 : 0);
    else
        content = strstr(call->name, "CUBIN") ? image->cubin : image->ltoir;

    if (!content.size)
        return forward(call, program);
    if (text_ends_with(call->name, "Size"))
        *(size_t *)place = content.size;
    else
        memcpy(place, content.data, content.size);
    return NVRTC_SUCCESS;
}

static int other_handle(const struct call *call)
{
    return forward_compiled(call, program_find(call->arguments[0]));
}

#define FUNCTIONS(X)                                                                               \
    X(nvrtcCreateProgram, create_handle)                                                           \
    X(nvrtcDestroyProgram, destroy_handle)                                                         \
    X(nvrtcAddNameExpression, add_expression_handle)                                               \
    X(nvrtcCompileProgram, compile_handle)                                                         \
    X(nvrtcGetLoweredName, lowered_name_handle)                                                    \
    X(nvrtcGetProgramLog, output_handle)                                                           \
    X(nvrtcGetProgramLogSize, output_handle)                                                       \
    X(nvrtcGetPTX, output_handle)                                                                  \
    X(nvrtcGetPTXSize, output_handle)                                                              \
    X(nvrtcGetCUBIN, output_handle)                                                                \
    X(nvrtcGetCUBINSize, output_handle)                                                            \
    X(nvrtcGetLTOIR, output_handle)                                                                \
    X(nvrtcGetLTOIRSize, output_handle)                                                            \
    X(nvrtcGetNVVM, output_handle)                                                                 \
    X(nvrtcGetNVVMSize, output_handle)                                                             \
    X(nvrtcGetOptiXIR, other_handle)                                                               \
    X(nvrtcGetOptiXIRSize, other_handle)                                                           \
    X(nvrtcGetTileIR, other_handle)                                                                \
    X(nvrtcGetTileIRSize, other_handle)                                                            \
    X(nvrtcSetFlowCallback, other_handle)

#define X(name, handler)                                                                           \
    EXPORTED nvrtc_function name;                                                                  \
    int name(PARAMETERS)                                                                           \
    {                                                                                              \
        return handler(&(struct call){#name, ARGUMENTS, __builtin_return_address(0)});             \
    }
FUNCTIONS(X)
#undef X

/* A function pointer from dlsym must remember which library it came from. A hooked program records
 * its library, so only nvrtcCreateProgram needs a separate function for each library. */
#define CREATOR(index)                                                                             \
    static int create_##index(PARAMETERS)                                                          \
    {                                                                                              \
        return program_create_in(library_at(index), ARGUMENTS);                                    \
    }
CREATOR(0)
CREATOR(1)
CREATOR(2)
CREATOR(3)
static nvrtc_function *const creators[MAX_LIBRARIES] = {create_0, create_1, create_2, create_3};

/* These are functions of a later NVRTC, which kcache does not know. If such a function is given a
 * program that the cache served, NVRTC compiles the program first. */
static nvrtc_function *unknown_functions[MAX_UNKNOWN_FUNCTIONS];

static int unknown_function_call(size_t index, PARAMETERS)
{
    struct hooked_program *program = program_find(a);
    if (program && !program_fall_back(program, "a function that kcache does not know"))
        return NVRTC_ERROR_INTERNAL_ERROR;
    return unknown_functions[index](a, b, c, d, e, f);
}

/* clang-format off */
#define UNKNOWN_FUNCTIONS(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15)
#define X(index) static int unknown_function_##index(PARAMETERS) { return unknown_function_call(index, a, b, c, d, e, f); }
UNKNOWN_FUNCTIONS(X)
#undef X
#define X(index) unknown_function_##index,
static nvrtc_function *const unknown_function_entries[MAX_UNKNOWN_FUNCTIONS] = {UNKNOWN_FUNCTIONS(X)};
#undef X
/* clang-format on */

static nvrtc_function *unknown_function_for(nvrtc_function *function)
{
    global_lock();
    size_t index = 0;
    while (index < MAX_UNKNOWN_FUNCTIONS && unknown_functions[index] &&
           unknown_functions[index] != function)
        index++;
    if (index < MAX_UNKNOWN_FUNCTIONS && !unknown_functions[index])
        unknown_functions[index] = function;
    global_unlock();
    return index < MAX_UNKNOWN_FUNCTIONS ? unknown_function_entries[index] : function;
}

void *export_for(struct nvrtc_library *library, const char *name, void *function)
{
    static const struct {
        const char *name;
        nvrtc_function *function;
    } exports[] = {
#define X(name, handler) {#name, name},
        FUNCTIONS(X)
#undef X
    };
    if (text_equal(name, "nvrtcCreateProgram"))
        return (void *)creators[library->index];
    if (text_equal(name, PRIVATE_CREATE))
        return private_create_for(library);
    for (size_t i = 0; i < COUNT_OF(exports); i++)
        if (text_equal(name, exports[i].name))
            return (void *)exports[i].function;

    /* These functions need no compiled program. The functions for precompiled headers need none
     * either, because --pch is dropped. */
    bool harmless = text_equal(name, "nvrtcVersion") || text_equal(name, "nvrtcGetErrorString") ||
                    text_ends_with(name, "SupportedArchs") || strstr(name, "PCH") ||
                    strstr(name, "BundledHeaders");
    return harmless ? function : (void *)unknown_function_for((nvrtc_function *)function);
}
