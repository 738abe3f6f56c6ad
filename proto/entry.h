/* Defines the three records that make up a cache entry. The request is the compiler's input, the
 * manifest lists the paths that the compiler looked at, and the artifact is the output. The same
 * encodings are hashed, sent and stored. */
#pragma once

#include "lib/base/hash.h"
#include "proto/jobs.h"
#include "proto/record.h"

struct hashes LIST_OF(struct hash);
struct contents LIST_OF(struct bytes);

/* Paths with this prefix are virtual. The client knows what each virtual path stands for. */
#define ROOT_PREFIX "/<"
#define ROOT_TOOLKIT ROOT_PREFIX "cuda>"
#define ROOT_STANDARD ROOT_PREFIX "kcache>"
/* An input of a link or an import, numbered from 1. */
#define ROOT_INPUT_FORMAT ROOT_PREFIX "input%zu>"

/* A result that cannot be cached is still stored if it has a label. Its manifest then holds only a
 * PATH_VALUE with this path, which no machine matches. */
#define LABEL_ONLY_PATH ROOT_PREFIX "label only>"

/* The versions of the rewrite. Raise one whenever a change in the worker alters the output for a
 * rewritten request. A change in the client or in kcache's standard headers needs no new version,
 * because it alters the digest or the manifest. */
#define REWRITE_RELEASE_1 1
#define REWRITE_OF_SOURCE 2
#define REWRITE_OF_CODE 1

/* The option by which a rewritten source gets the macros that nvcc predefines. */
#define PREDEFINED_PATH ROOT_STANDARD "/nvcc_macros.h"
#define PREDEFINED_OPTION "--pre-include=" PREDEFINED_PATH

/* The start of the last option of a JOB_NVCC, if its cubin is made from another architecture's PTX.
 */
#define INDIRECT_ARCH_OPTION "-gencode=arch="

/* The name that NVRTC gives to an unnamed program. */
#define DEFAULT_PROGRAM_NAME "default_program"

/* A request holds everything that the compiler is given, except the architecture. The hash of its
 * encoding is the request's digest. All of its tags are critical, because a reader that skipped a
 * field would compile something else. */
struct request {
    const char *name;
    const char *source;
    struct pairs headers; /* In-memory headers, as pairs of include name and text. */
    struct texts options;
    struct texts expressions;
    const char *folder;       /* The working folder, set only if it affects the output. */
    struct pairs environment; /* The environment variables that affect the output. */
    uint64_t rewrite;         /* The version of the rewrite, or 0 for a raw request. */
    uint64_t kind;            /* enum job_kind */
    /* The hashes of the code to link or import. The code itself is sent beside the request. */
    struct hashes inputs;
    /* For a link: the inputs' name expressions and mangled names, to copy into the artifact. */
    struct pairs lowered;
    bool default_arch; /* The architecture is NVRTC's default, so NVRTC gets no -arch option. */
};

/* A link takes objects that the cache may have served, and a framework's value holds its kernels.
 */
static inline bool request_may_hold_entries(const struct request *request)
{
    return request->kind == JOB_MEMOIZE || (request->inputs.count && request->kind != JOB_IMPORT);
}

/* The names of the environment variables, other than PWD, that affect NVRTC's output. */
extern const char *compiler_variables[2];

/* The time zone affects __DATE__ and __TIME__, so only an uncached compile gets it. */
#define TIME_ZONE_VARIABLE "TZ"

enum path_kind {
    PATH_ABSENT = 0,
    PATH_FILE = 1,
    PATH_FOLDER = 2,
    PATH_UNREADABLE = 3, /* The path exists, but is not a regular file that the client may read. */

    /* Only the manifests of nvcc and ptxas use the remaining kinds. */
    PATH_SYSTEM_FILE = 4, /* As PATH_FILE, but the store keeps no copy of the content. */
    PATH_PROGRAM = 5,     /* A program or a shared library. Its content hash is a program id. */
    PATH_PRESENT = 6,     /* A regular file that was looked at, and not read. */
    PATH_VALUE = 7, /* Not a file: a virtual path that names a variable or a search's result. */
};

/* One path that the compiler looked at, and what it found there. */
struct dependency {
    const char *path;
    uint64_t kind;
    struct hash content;
    /* 1 + the index of the first dependency that is this same file, or 0. */
    uint64_t same_as;
};
struct dependencies LIST_OF(struct dependency);

struct manifest {
    struct dependencies dependencies; /* In the order in which they were first looked at. */
};

/* The type of a kernel's parameter. These values match kcache_type in the public header. */
enum parameter_type {
    TYPE_UNKNOWN = '?',
    TYPE_SIGNED = 'i',
    TYPE_UNSIGNED = 'u',
    TYPE_INTEGER = 'n', /* An integer or a pointer, which PTX does not distinguish. */
    TYPE_BOOL = 'b',
    TYPE_FLOAT = 'f',
    TYPE_BFLOAT = 'B',
    TYPE_POINTER = 'p',
};

/* A kernel or a device variable. */
struct symbol {
    const char *name;
    const char *demangled; /* Empty if the name is not mangled. */
    bool has_parameters;   /* Whether `parameters` is known. */
    bool has_resources;    /* Whether `registers`, `stack_bytes` and `shared_bytes` are known. */
    bool has_spills;       /* Whether `spills` is known. */
    struct numbers parameters; /* The size of each parameter. */
    const char *types;         /* An enum parameter_type letter for each parameter, or empty. */
    uint64_t registers;
    uint64_t stack_bytes;
    uint64_t shared_bytes;
    uint64_t spills; /* The number of instructions that spill a register, or load it again. */
};
struct symbols LIST_OF(struct symbol);

/* This line separates the modules in an image's PTX, if they must be linked when they are loaded.
 */
#define PTX_MODULE_SEPARATOR "\n// kcache: the next module is linked with the one before.\n"

/* One loadable module. */
struct image {
    struct bytes cubin;
    const char *ptx;
    struct bytes ltoir;
    struct symbols kernels;
    struct symbols variables;
    const char *cubin_arch, *ptx_arch; /* If empty, the artifact's architecture applies. */
};
struct images LIST_OF(struct image);

/* A file or a stream that a tool wrote, such as its "object", "depfile" or "stdout". */
struct tool_output {
    const char *name;
    struct bytes content;
};
struct tool_outputs LIST_OF(struct tool_output);
#define OUTPUT_STDOUT "stdout"

struct artifact {
    struct hash digest;
    const char *name;
    const char *arch;
    const char *build;     /* The build-ids of the toolchain's libraries. */
    const char *toolchain; /* The toolchain's name for messages: "NVRTC 13.0". */
    uint64_t next_arch;    /* The next architecture after `arch` that the toolchain knows. */
    uint64_t compile_microseconds;
    uint64_t
        finished; /* The clock_date at which the compile ended, or 0 in a release before 2.0. */
    const char *log;
    uint64_t log_padding; /* The number of extra NULs that NVRTC counted in the log's size. */
    struct pairs lowered; /* Pairs of name expression and mangled name. */
    struct images images;
    uint64_t revision; /* The worker's ARTIFACT_REVISION, or 0 if release 1 made the artifact. */
    struct tool_outputs outputs;
};

/* Returns the artifact's first image. For an artifact that has only outputs, that is empty. */
static inline const struct image *artifact_image(const struct artifact *artifact)
{
    static const struct image empty = {.ptx = ""};
    return artifact->images.count ? artifact->images.items : &empty;
}

/* The toolchain of an entry that `kcache add` or kcache_import made. kcache cannot make such an
 * entry again, so it is kept, as a labelled entry is. */
#define ADDED_TOOLCHAIN "another toolchain"

/* Increase this number when you fix a bug that made workers store wrong code. Entries that may have
 * the bug can then be told apart from later entries with the same key. */
#define ARTIFACT_REVISION 2

extern const struct schema pair_schema, request_schema, dependency_schema, manifest_schema,
    artifact_schema;

/* Returns the key of the entry that has this artifact, and whose manifest has the hash
 * `manifest`. */
struct hash entry_key(const struct artifact *artifact, struct hash manifest);

/* Returns true if the compile had already reached the dependency's file by a different path, such
 * as a symbolic or a hard link. Paths that differ only in "." and ".." do not count as
 * different. */
bool dependency_is_link(struct arena *arena, const struct manifest *manifest,
                        const struct dependency *dependency);

/* Returns true if the compile read one of kcache's stand-ins for the standard headers. */
bool manifest_has_stand_in(const struct manifest *manifest);

/* The stand-ins lack these names, because libcu++ gives them other sizes than nvcc does. */
#define FAST_INTEGER_NAMES                                                                         \
    "int_fast16_t", "uint_fast16_t", "int_fast32_t", "uint_fast32_t", "INT_FAST16_MIN",            \
        "INT_FAST16_MAX", "UINT_FAST16_MAX", "INT_FAST32_MIN", "INT_FAST32_MAX", "UINT_FAST32_MAX"

/* As source_mentions, for the source, the in-memory headers, the options and the expressions. */
const char *request_mentions(const struct request *request, const char *const *words);

/* Returns true if two dependencies have the same kind and content. Their paths are not compared. */
static inline bool dependency_agrees(const struct dependency *a, const struct dependency *b)
{
    return a->kind == b->kind && hash_equal(a->content, b->content);
}

/* Returns true if no disk can satisfy both dependencies, which have the same path. Two compiles may
 * have used one file in different ways, and then their hashes cannot be compared. */
bool dependencies_conflict(const struct dependency *a, const struct dependency *b);

/* Returns NULL if the artifact has no output with this name. */
const struct tool_output *artifact_output(const struct artifact *artifact, const char *name);

/* Returns where the first cubin, or else the largest output, lies in an encoded artifact, or 0. */
size_t artifact_main_offset(struct arena *arena, struct bytes encoded);

/* Returns a copy of each module in an image's PTX. */
struct texts ptx_modules_split(struct arena *arena, const char *ptx);

/* Returns the architecture of the image's cubin if `of_cubin` is set, and otherwise of its PTX. */
static inline const char *image_arch(const struct artifact *artifact, const struct image *image,
                                     bool of_cubin)
{
    const char *own = of_cubin ? image->cubin_arch : image->ptx_arch;
    return text_is_empty(own) ? artifact->arch : own;
}

/* Returns the arch_rank, for a GPU, of the image's cubin if `of_cubin` is set, and otherwise of its
 * PTX. Returns 0 if the image has no such code. */
unsigned image_rank(const struct artifact *artifact, const struct image *image, bool of_cubin,
                    unsigned gpu);

/* Ranks how well the artifact suits a GPU, by the rank of its worst module. Returns 1 if the GPU
 * can run only some of the modules, and 0 if it can run none. */
unsigned artifact_rank(const struct artifact *artifact, unsigned gpu);

/* These values match kcache_resource in the public header. */
enum resource {
    RESOURCE_REGISTERS = 1,
    RESOURCE_STACK_BYTES = 2,
    RESOURCE_SPILLS = 3,
    RESOURCE_SHARED_BYTES = 4,
};

/* Returns how much of the resource a kernel uses, or -1 if its entry does not say. */
int64_t symbol_resource(const struct symbol *kernel, enum resource resource);

static inline const char *symbol_display_name(const struct symbol *symbol)
{
    return text_is_empty(symbol->demangled) ? symbol->name : symbol->demangled;
}

/* The toolkit's libraries and CUTLASS define hundreds of empty function objects, which are
 * variables to the compiler. */
bool symbol_is_in_library(const struct symbol *variable);

bool label_check(const char *label, struct error *error);
