/* A program that calls NVRTC and knows nothing of kcache. It makes a seeded sequence of valid and
 * invalid calls. It prints all that they return, for tests/system/exec.c to compare.
 *
 * Usage: caller LIBRARY FIRST_SEED COUNT [threads]
 *        caller LIBRARY one NAME SOURCE [OPTION...]
 * The calls go through dlsym on LIBRARY, or directly to NVRTC if LINKED is defined. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define PICK(array) array[random_below(run, COUNT_OF(array))]

typedef int function(const void *, ...);

#ifdef LINKED
#define NVRTC(name)                                                                                \
    ({                                                                                             \
        extern function name;                                                                      \
        name;                                                                                      \
    })
#else
#define NVRTC(name) ((function *)dlsym(library, #name))
#endif

static void *library;

struct run {
    uint64_t state;
    FILE *out;
    char *text;
    size_t size;
    void *program;
    const char *lowered; /* A lowered name, which must stay valid as long as the program. */
};

static size_t random_below(struct run *run, size_t bound)
{
    run->state = run->state * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(run->state >> 33) % bound;
}

static void output_print(struct run *run, const char *what, function *get_size, function *get)
{
    size_t size = 12345;
    int result = get_size(run->program, &size);
    unsigned char *data = malloc(size + 8);
    memset(data, '#', size + 8);
    fprintf(run->out, "%s: %d %zu %d", what, result, size, get(run->program, data));
    uint64_t sum = 0;
    for (size_t i = 0; i < size + 8; i++)
        sum = sum * 1000003 + data[i];
    fprintf(run->out, " %llx %.*s\n", (unsigned long long)sum,
            strcmp(what, "log") == 0 ? (int)size : 0, data);
    free(data);
}

#define OUTPUT(what, name) output_print(run, what, NVRTC(name##Size), NVRTC(name))

static void outputs_print(struct run *run)
{
    OUTPUT("log", nvrtcGetProgramLog);
    OUTPUT("ptx", nvrtcGetPTX);
    OUTPUT("cubin", nvrtcGetCUBIN);
    OUTPUT("ltoir", nvrtcGetLTOIR);
}

static void compile_call(struct run *run)
{
    static const char *choices[][3] = {
        {"-arch=sm_80"},
        {"-arch=sm_80", "-DN=2", "-std=c++17"},
        {"-arch", "sm_90", "-lineinfo"},
        {"--gpu-architecture=compute_80", "-I", "."},
        {"-dlto", "-arch=sm_80"},
        {"-arch=sm_80", "-Xptxas=--bogus"},
        {"-arch=sm_80", "-maxrregcount=1", "-rdc=true"},
        {NULL},
        {"-arch=sm_80", "-arch=sm_90"},
        {"-arch=80"},
        {"-arch=sm_80", "-std=c++1"},
    };
    const char **options =
        choices[random_below(run, 2) ? random_below(run, 5) : random_below(run, COUNT_OF(choices))];
    int count = 0;
    while (count < 3 && options[count])
        count++;
    fprintf(run->out, "compile: %d\n", NVRTC(nvrtcCompileProgram)(run->program, count, options));
}

static void random_call(struct run *run)
{
    static const char *const expressions[] = {"t<1>", "t<2>", "t< 1 >", "&v"};
    const char *name = NULL;
    size_t size = 0;
    switch (random_below(run, 12)) {
    case 0:
        fprintf(run->out, "add: %d\n",
                NVRTC(nvrtcAddNameExpression)(run->program, PICK(expressions)));
        break;
    case 1:
        fprintf(run->out, "null: %d %d %d %d\n", NVRTC(nvrtcGetPTXSize)(run->program, NULL),
                NVRTC(nvrtcGetCUBIN)(run->program, NULL),
                NVRTC(nvrtcGetProgramLogSize)(NULL, &size),
                NVRTC(nvrtcCompileProgram)(NULL, 0, NULL));
        break;
    case 2:
        OUTPUT("optix", nvrtcGetOptiXIR);
        break;
    case 3:
    case 4:
    case 5:
        outputs_print(run);
        break;
    default:
        fprintf(run->out, "name: %d ",
                NVRTC(nvrtcGetLoweredName)(run->program, PICK(expressions), &name));
        fprintf(run->out, "%s\n", name ? name : "-");
        run->lowered = name ? name : run->lowered;
    }
}

static void *sequence_run(void *argument)
{
    static const char *const endings[] = {"",
                                          "\n#warning w",
                                          "\n#include \"m.h\"",
                                          "\n#include \"disk.h\"",
                                          "\noops",
                                          "\n#include <absent.h>",
                                          "",
                                          "\n#include \"m.h\""};
    static const char *const names[] = {"a.cu", NULL, "", "dir/b.cu"};
    struct run *run = argument;
    char source[512];
    /* NVRTC 12.0 numbers the calls in its PTX from the start of the process. So for that release
     * the source turns off assert, which would be a call. */
    snprintf(source, sizeof source,
             "#if __CUDACC_VER_MAJOR__ == 12 && !__CUDACC_VER_MINOR__\n#undef assert\n#define "
             "assert(p)\n#endif\n"
             "__device__ int v; template <int M> __global__ void t() { v = M; }\n"
             "extern \"C\" __global__ void k(int *p) { assert(p); *p = %zu; }%s",
             random_below(run, 3), PICK(endings));
    run->out = open_memstream(&run->text, &run->size);
    fprintf(run->out, "create: %d\n",
            NVRTC(nvrtcCreateProgram)(&run->program, source, PICK(names), 1,
                                      (const char *[]){"#warning m"}, (const char *[]){"m.h"}));
    memset(source, 0, sizeof source);

    NVRTC(nvrtcAddNameExpression)(run->program, "t<1>");
    if (random_below(run, 3) == 0)
        random_call(run);
    for (bool again = true; again; again = random_below(run, 10) == 0) {
        run->lowered = NULL;
        compile_call(run);
        outputs_print(run);
        for (size_t i = random_below(run, 4); i > 0; i--)
            random_call(run);
    }
    fprintf(run->out, "kept: %s\n", run->lowered ? run->lowered : "-");
    fprintf(run->out, "destroy: %d", NVRTC(nvrtcDestroyProgram)(&run->program));
    fprintf(run->out, " %p %d\n", run->program, NVRTC(nvrtcDestroyProgram)(NULL));
    fclose(run->out);
    return NULL;
}

static int single_compile_run(int count, char **words)
{
    struct run *run = &(struct run){.out = stdout};
    NVRTC(nvrtcCreateProgram)(&run->program, words[1], words[0], 0, NULL, NULL);
    int result = NVRTC(nvrtcCompileProgram)(run->program, count - 2, words + 2);
    OUTPUT("log", nvrtcGetProgramLog);
    if (result == 0)
        OUTPUT("cubin", nvrtcGetCUBIN);

    size_t size = 0;
    function *future = (function *)dlsym(library, "nvrtcGetFutureSize");
    if (future && future(run->program, &size) == 0)
        printf("future: %zu\n", size);
    return result;
}

int main(int argc, char **argv)
{
    library = argc > 3 ? dlopen(argv[1], RTLD_NOW) : NULL;
    if (!library)
        return 100;
    if (strcmp(argv[2], "one") == 0)
        return single_compile_run(argc - 3, argv + 3);

    static struct run runs[100];
    pthread_t threads[COUNT_OF(runs)];
    size_t count = strtoul(argv[3], NULL, 10) % COUNT_OF(runs);
    for (size_t i = 0; i < count; i++) {
        runs[i].state = strtoul(argv[2], NULL, 10) + i;
        if (argc > 4)
            pthread_create(&threads[i], NULL, sequence_run, &runs[i]);
        else
            sequence_run(&runs[i]);
    }
    for (size_t i = 0; i < count; i++) {
        if (argc > 4)
            pthread_join(threads[i], NULL);
        printf("seed %zu\n%s", i, runs[i].text);
    }
    return EXIT_SUCCESS;
}
