/* kcache: the table of commands, and their help. */
#include "client/cli/output.h"
#include "client/gpu/native.h"
#include "proto/memory.h"

#include <errno.h>

#define ANY SIZE_MAX
#define REQUEST_FLAGS                                                                              \
    (TAKES(ARCH) | TAKES(INCLUDE) | TAKES(DEFINE) | TAKES(KERNEL) | TAKES(CACHED_ONLY) |           \
     TAKES(RAW) | TAKES(PASSED))
#define ENTRY_HELP                                                                                 \
    "ENTRY is a key, a unique prefix of one, @label, or a source file (its latest entry).\n"

static const struct verb {
    const char *name;
    int (*run)(struct command *command);
    const char *operands;
    size_t least, most;
    unsigned flags;
    const char *summary;
    const char *help;
    const char *example;
} verbs[] = {
    {"compile", compile_run, "FILE... [-- NVRTC_OPTION...]", 1, ANY,
     REQUEST_FLAGS | TAKES(LABEL) | TAKES(EMIT) | TAKES(OUTPUT),
     "Compile CUDA C++ or PTX files, or find them in the cache",
     "Each file is compiled for each ARCH, in parallel. ARCH defaults to the GPUs present.\n"
     "KIND is cubin, ptx or ltoir; with --emit and no -o, it goes to stdout. FILE - is stdin.\n",
     "kcache compile reduce.cu -a sm_80 -a sm_90 -k 'reduce<float>' -o {name}.{arch}.cubin"},
    {"link", link_run, "INPUT... [-- NVRTC_OPTION...]", 1, ANY,
     (REQUEST_FLAGS & ~TAKES(RAW)) | TAKES(LTO) | TAKES(LABEL) | TAKES(OUTPUT),
     "Link device code into one module",
     "An INPUT is source, PTX, LTO IR, or a relocatable cubin, fatbin, object or static library.\n"
     "Each part is cached, and so is the result. -k applies to the first source.\n",
     "kcache link main.cu plugin.cu -a sm_90 -o linked.cubin"},
    {"add", add_run, "FILE...", 1, ANY, TAKES(ARCH) | TAKES(LABEL),
     "Take in code that is compiled already",
     "FILE is PTX, a cubin, a fatbin, or an object, library or executable built by nvcc.\n"
     "It is only read, never run or loaded. What ARCH can run is kept.\n",
     "kcache add libexample.so -a sm_90 --label example"},
    {"why", why_run, "FILE... [-- NVRTC_OPTION...]", 1, ANY, REQUEST_FLAGS,
     "Say whether a compile would hit, and if not, what differs",
     "It takes the options of compile, and compiles nothing.\n",
     "kcache why gemm.cu -a sm_90 -DTILE=32"},
    {"exec", exec_run, "[--] PROGRAM [ARG...]", 0, ANY,
     TAKES(SUMMARY) | TAKES(TAG) | TAKES(RELOCATABLE) | TAKES(ENV) | TAKES(PROGRAM),
     "Run an unmodified program, and cache its NVRTC compiles",
     "That covers its child processes too. The exit status is the program's.\n",
     "kcache exec --summary -- python train.py"},
    {"ls", ls_run, "[GLOB]", 0, 1,
     TAKES(ARCH) | TAKES(NAME) | TAKES(LABEL) | TAKES(TAG) | TAKES(SORT) | TAKES(REVERSE) |
         TAKES(LIMIT),
     "List entries",
     "GLOB is the same as --name. Without a wildcard, it may be any part of the name.\n",
     "kcache ls -a sm_90 --name 'gemm*' --sort bytes -n 10"},
    {"show", show_run, "ENTRY", 1, 1, TAKES(ARCH) | TAKES(ALL),
     "Describe an entry: its kernels, options, toolchain and dependencies", ENTRY_HELP,
     "kcache show saxpy.cu"},
    {"get", get_run, "ENTRY", 1, 1, TAKES(ARCH) | TAKES(KERNEL) | TAKES(EMIT) | TAKES(OUTPUT),
     "Write out an entry's code, source or log",
     ENTRY_HELP
     "KIND is cubin, ptx, ltoir, sass (which needs nvdisasm), source or log.\n"
     "Without -o, it goes to stdout. Of a library's modules, -k picks the one with that kernel.\n",
     "kcache get saxpy.cu -a sm_90 --emit ptx"},
    {"rm", rm_run, "ENTRY...", 1, ANY, TAKES(ARCH), "Remove entries", ENTRY_HELP,
     "kcache rm 3f9a1c"},
    {"clear", clear_run, "", 0, 0, 0, "Remove every entry", "The counts of hits and misses stay.\n",
     "kcache clear"},
    {"stats", stats_run, "", 0, 0, 0, "Count hits, misses by cause, time saved and space used", "",
     "kcache stats --json"},
    {"status", status_run, "", 0, 0, 0, "Say whether the daemon is running, and where",
     "It never starts one.\n", "kcache status"},
    {"stop", stop_run, "", 0, 0, 0, "Stop the daemon",
     "It returns once the daemon has gone. The next request starts another.\n", "kcache stop"},
    {"doctor", doctor_run, "", 0, 0, 0, "Check the set-up, and say how to mend what is wrong",
     "It exits with 1 if kcache could not compile and cache here. No GPU is only a warning.\n",
     "kcache doctor"},
};

static unsigned verb_flags(const struct verb *verb)
{
    return verb->flags | TAKES(JSON) | TAKES(HELP);
}

static void overview_print(FILE *stream)
{
    fputs("Usage: kcache COMMAND [ARGUMENT...]\n\nA cache of compiled CUDA kernels.\n\nCommands:\n",
          stream);
    for (size_t i = 0; i < COUNT_OF(verbs); i++)
        fprintf(stream, "  %-8s %s\n", verbs[i].name, verbs[i].summary);
    fputs("\nEnvironment:\n", stream);
    for (const struct setting *setting = setting_table; setting->variable; setting++) {
        bool shown = *setting->fallback && !text_equal(setting->fallback, "0");
        fprintf(stream, "  %-23s %s%s%s%s\n", setting->variable, setting->help,
                shown ? " (default " : "", shown ? setting->fallback : "", shown ? ")" : "");
    }
    fputs("\nExit status: 0 success, 1 failure, 2 usage, 3 not cached.\n"
          "\nExample:\n  kcache compile saxpy.cu -a sm_90\n"
          "\nEach command has its own --help.\n",
          stream);
}

static void help_print(const struct verb *verb)
{
    printf("Usage: kcache %s [OPTION...]%s%s\n\n%s.\n%s\nOptions:\n", verb->name,
           *verb->operands ? " " : "", verb->operands, verb->summary, verb->help);
    arguments_describe(stdout, verb_flags(verb));
    printf("\nExample:\n  %s\n", verb->example);
}

static int verb_run(const struct verb *verb, struct command *command, const struct texts *words)
{
    struct arguments *arguments = &command->arguments;
    const char *problem;
    command->name = verb->name;
    if (!arguments_parse(&command->arena, words, verb_flags(verb), arguments, &problem))
        return output_usage(command, "%s", problem);
    if (flag_is_set(arguments, FLAG_HELP)) {
        help_print(verb);
        return EXIT_OK;
    }
    if (arguments->operands.count < verb->least)
        return output_usage(command, "%s needs %.*s", verb->name,
                            (int)strcspn(verb->operands, ". "), verb->operands);
    if (arguments->operands.count > verb->most)
        return output_usage(command, "%s was not expecting '%s'", verb->name,
                            arguments->operands.items[verb->most]);
    command->json = flag_is_set(arguments, FLAG_JSON);

    struct error error;
    command->client = client_resolve(NULL, &error);
    return command->client || verb->run == doctor_run ? verb->run(command) : output_error(&error);
}

static int words_run(struct command *command, struct texts words)
{
    const char *first = words.items[0];
    struct texts rest = {words.items + 1, words.count - 1, 0};
    if (text_equal(first, NATIVE_PROBE_FLAG))
        return native_probe_serve();
    if (text_equal(first, "--version"))
        return printf("kcache %s\n", kcache_version()) < 0;

    bool help = text_equal(first, "help") || text_equal(first, "--help") || text_equal(first, "-h");
    if (help && !rest.count) {
        overview_print(stdout);
        return EXIT_OK;
    }
    static const char *help_flag = "--help";
    if (help) {
        first = rest.items[0];
        rest = (struct texts){&help_flag, 1, 0};
    }
    for (size_t i = 0; i < COUNT_OF(verbs); i++)
        if (text_equal(verbs[i].name, first))
            return verb_run(&verbs[i], command, &rest);
    return output_usage(command, "there is no command '%s'", first);
}

int main(int argc, char **argv)
{
    memory_failure_is_fatal();
    if (argc < 2) {
        overview_print(stderr);
        return EXIT_USAGE;
    }
    struct command command = {.name = ""};
    int status = words_run(&command, (struct texts){(const char **)argv + 1, (size_t)argc - 1, 0});
    arena_release(&command.arena);

    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    struct error error;
    error_set(&error, STATUS_IO, "cannot write to stdout: %s", error_describe(errno));
    return output_error(&error);
}
