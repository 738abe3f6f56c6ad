#include "cli/command_table.h"

#define ANY SIZE_MAX
#define REQUEST_FLAGS                                                                              \
    (TAKES(ARCH) | TAKES(INCLUDE) | TAKES(DEFINE) | TAKES(KERNEL) | TAKES(CACHED_ONLY) |           \
     TAKES(RAW) | TAKES(COMPILER) | TAKES(COMPILER_OPTIONS))
#define LAUNCHER_HELP "Every ARG goes to the tool, which may also be named by its path.\n"
#define ENTRY_HELP                                                                                 \
    "ENTRY is a key, a unique prefix of one, @label, a source file (its latest entry),\n"          \
    "or failing those a name that `kcache ls` shows.\n"

const struct command_info command_table[] = {
    {"exec", exec_run, "[--] PROGRAM [ARG...]", 0, ANY,
     TAKES(SUMMARY) | TAKES(TAG) | TAKES(RELOCATABLE) | TAKES(SKIP) | TAKES(ENV) | TAKES(PROGRAM),
     "Run an unmodified program, and cache what it compiles",
     "kcache knows torch.compile, Triton, JAX, the driver, NVRTC, nvcc, ptxas, gcc and clang.\n"
     "That covers its child processes too. The exit status is the program's.\n",
     "kcache exec --summary -- python train.py"},
    {"nvcc", NULL, "ARG...", 0, ANY, 0, "Run nvcc through the cache, as a compiler launcher",
     LAUNCHER_HELP, "kcache nvcc -c -arch=sm_90 kernel.cu"},
    {"ptxas", NULL, "ARG...", 0, ANY, 0, "Run ptxas through the cache", LAUNCHER_HELP,
     "kcache ptxas -arch=sm_90 kernel.ptx -o kernel.cubin"},
    {"gcc", NULL, "ARG...", 0, ANY, 0, "Run gcc through the cache, or g++, cc, c++ or clang",
     LAUNCHER_HELP, "kcache g++ -c host.cpp"},
    {"compile", compile_run, "FILE... [-- NVRTC_OPTION...]", 1, ANY,
     REQUEST_FLAGS | TAKES(LABEL) | TAKES(EMIT) | TAKES(OUTPUT) | TAKES(DEPFILE),
     "Compile CUDA C++ or PTX files, or find them in the cache",
     "Each file is compiled for each ARCH, in parallel. ARCH defaults to the GPUs present.\n"
     "KIND is cubin, ptx, ltoir or fatbin; with --emit and no -o, it goes to stdout.\n"
     "A fatbin holds every ARCH, and PTX for later GPUs. FILE - is stdin.\n",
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
    {"why", why_run, "FILE... [-- NVRTC_OPTION...]", 1, ANY, REQUEST_FLAGS | TAKES(TOOL),
     "Say whether a compile would hit, and if not, what differs",
     "It takes the options of compile that make up the request, and compiles nothing.\n"
     "`kcache why nvcc ARG...` explains a call of that tool, and so for ptxas, gcc and clang.\n",
     "kcache why gemm.cu -a sm_90 -DTILE=32"},
    {"prewarm", prewarm_run, "MANIFEST | --from-cache -a ARCH", 0, 1,
     TAKES(ARCH) | TAKES(TAG) | TAKES(OUTPUT) | TAKES(JOBS) | TAKES(SHARD) | TAKES(DRY_RUN) |
         TAKES(FROM_CACHE) | TAKES(STRIP) | TAKES(REPLACE) | TAKES(DEPFILE) | TAKES(INCLUDE) |
         TAKES(DEFINE),
     "Compile ahead of time all that a manifest lists",
     "MANIFEST is YAML or JSON, and -a replaces its top-level archs. It goes on past failures, "
     "and\n"
     "a second run resumes. -o writes this run's entries as a bundle, unless one failed.\n"
     "-I and -D apply to every kernel, before the manifest's own options.\n"
     "--from-cache takes the stored entries in its place, or with --tag only those so marked.\n",
     "kcache prewarm kernels.yaml --strip source,logs -o kernels.kcache"},
    {"export", export_run, "BUNDLE", 1, 1,
     TAKES(ARCH) | TAKES(LABEL) | TAKES(TAG) | TAKES(ALL) | TAKES(STRIP) | TAKES(REPLACE),
     "Write entries to one file, to ship or to import elsewhere",
     "Select entries with --label or --tag, or every entry with --all. -a leaves out other GPUs.\n"
     "Each filter may be repeated, and L may be a glob. The file appears whole or not at all.\n"
     "Another bundle is overwritten only if nothing in it would be lost, or with --replace.\n",
     "kcache export kernels.kcache -a sm_90 --label 'gemm-*' --strip source,ptx,logs"},
    {"import", import_run, "BUNDLE...", 1, ANY, TAKES(REPLACE),
     "Check a bundle, and merge it into the store",
     "If a label of the bundle names another entry in the store, nothing is imported, unless\n"
     "--replace lets the label move. To repeat an import changes nothing.\n",
     "kcache import kernels.kcache"},
    {"ls", ls_run, "[GLOB | BUNDLE]", 0, 1,
     TAKES(ARCH) | TAKES(NAME) | TAKES(LABEL) | TAKES(TAG) | TAKES(SORT) | TAKES(REVERSE) |
         TAKES(LIMIT) | TAKES(RESOURCES),
     "List the entries of the store, or of a bundle",
     "GLOB is the same as --name. Without a wildcard, it may be any part of the name.\n"
     "The resources are registers, stack, spills and shared, of an entry's largest kernel.\n",
     "kcache ls -a sm_90 --name 'gemm*' --sort bytes -n 10"},
    {"show", show_run, "ENTRY...", 1, ANY, TAKES(ARCH) | TAKES(ALL),
     "Describe an entry: its kernels, options, toolchain and dependencies",
     ENTRY_HELP "For a set, name several, or a glob of labels such as '@gemm-*'.\n"
                "--all also lists the toolkit's headers and variables, and absent paths.\n",
     "kcache show saxpy.cu"},
    {"get", get_run, "ENTRY...", 1, ANY, TAKES(ARCH) | TAKES(KERNEL) | TAKES(EMIT) | TAKES(OUTPUT),
     "Write out an entry's code, source or log",
     ENTRY_HELP
     "KIND is cubin, ptx, ltoir, fatbin, sass (which needs nvdisasm), source or log.\n"
     "A fatbin holds every ARCH, which by default is every architecture of a label.\n"
     "For an entry of a tool or a framework, KIND may be any output that `kcache show` lists.\n"
     "Without -o, it goes to stdout. Of a library's modules, -k picks the one with that kernel.\n"
     "For a set, name several labels or a glob such as '@gemm-*', and put {label} in OUT.\n",
     "kcache get saxpy.cu -a sm_90 --emit ptx"},
    {"rm", rm_run, "ENTRY...", 1, ANY, TAKES(ARCH), "Remove entries",
     ENTRY_HELP
     "@label takes the label off, and removes its entry unless that has another label.\n",
     "kcache rm 3f9a1c"},
    {"clear", clear_run, "", 0, 0, TAKES(ALL), "Remove every entry that can be made again",
     "Added and labelled entries go only with --all. The counts of hits and misses stay.\n",
     "kcache clear"},
    {"gc", gc_run, "", 0, 0, TAKES(MAX_SIZE) | TAKES(MAX_AGE), "Evict entries, to a size or an age",
     "The least recently used go first. Added and labelled entries stay.\n",
     "kcache gc --max-age 30d"},
    {"remote", remote_run, "ls | gc | push", 1, 1,
     TAKES(MAX_SIZE) | TAKES(MAX_AGE) | TAKES(DRY_RUN) | TAKES(ARCH) | TAKES(LABEL) | TAKES(TAG) |
         TAKES(ALL),
     "List the remote's entries, evict them, or upload the store's",
     "gc evicts the least recently used, to --max-size or --max-age, while others read and write.\n"
     "push uploads the entries that --label or --tag selects, or every entry with --all.\n",
     "kcache remote gc --max-size 200G --dry-run"},
    {"verify", verify_run, "[BUNDLE]", 0, 1, TAKES(ARCH) | TAKES(REPAIR),
     "Check every entry of the store, or of a bundle",
     "With -a, it says for each of a bundle's labels whether that GPU gets a cubin, only PTX, or\n"
     "nothing. It exits with 1 for damage, and otherwise with 3 if one gets nothing.\n",
     "kcache verify kernels.kcache -a sm_80,sm_90"},
    {"stats", stats_run, "", 0, 0, TAKES(PROMETHEUS) | TAKES(ZERO),
     "Count hits, misses by cause, compiler time and space used", "", "kcache stats --json"},
    {"status", status_run, "", 0, 0, 0, "Say whether the daemon is running, and where",
     "It never starts one.\n", "kcache status"},
    {"stop", stop_run, "", 0, 0, 0, "Stop the daemon",
     "It waits a while for uploads, kills a daemon that is hung, and returns once it has "
     "gone.\nThe next request starts another.\n",
     "kcache stop"},
    {"config", config_run, "[get KEY | set KEY VALUE | unset KEY]", 0, 3, 0,
     "Show each setting and where it came from, or change one",
     "set and unset edit the config file, and have a running daemon read it again.\n"
     "A VALUE of - is read from stdin, which keeps a secret out of the argument list.\n",
     "kcache config set max_size 2G"},
    {"doctor", doctor_run, "", 0, 0, 0, "Check the set-up, and say how to fix what is wrong",
     "It exits with 1 if kcache could not compile and cache here. No GPU is only a warning.\n",
     "kcache doctor"},
    {0},
};
