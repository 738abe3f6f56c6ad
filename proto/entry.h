/* The records that make up an entry: what was asked (request), what the compiler looked at
 * (manifest) and what came out (artifact). The same encodings are hashed, sent and stored. */
#pragma once

#include "lib/base/hash.h"
#include "proto/jobs.h"
#include "proto/record.h"

struct hashes LIST_OF(struct hash);
struct contents LIST_OF(struct bytes);

/* Paths that start this way are on no disk. The client knows what each stands for. */
#define ROOT_PREFIX "/<"
#define ROOT_TOOLKIT ROOT_PREFIX "cuda>"
#define ROOT_STANDARD ROOT_PREFIX "kcache>"
#define ROOT_INPUT_FORMAT ROOT_PREFIX "input%zu>" /* Of a link or an import, from 1. */

/* NVRTC's own name for a program that has none. */
#define DEFAULT_PROGRAM_NAME "default_program"

/* Everything that the compiler is given, but for the architecture. The hash of its encoding is the
 * request's digest. All of its tags are critical: to skip a field is to compile something else. */
struct request {
    const char *name;
    const char *source;
    struct pairs headers; /* In memory: include name, text. */
    struct texts options;
    struct texts expressions;
    const char *folder;       /* The working folder, only where it reaches the output. */
    struct pairs environment; /* The variables that reach the output. */
    uint64_t rewrite;         /* The version of the rewrite that made this, or 0 if raw. */
    uint64_t kind;            /* enum job_kind */
    struct hashes inputs;     /* Of the code to link or import, which travels beside the request. */
    struct pairs lowered;     /* The name expressions of what is linked, to be passed on. */
    bool default_arch;        /* The architecture is NVRTC's default, and is not to be named. */
};

/* The variables that reach the output, besides PWD. */
extern const char *compiler_variables[2];

enum path_kind {
    PATH_ABSENT = 0,
    PATH_FILE = 1,
    PATH_FOLDER = 2,
    PATH_UNREADABLE = 3, /* Exists, but is not a regular file that the client may read. */
};

/* One path that the compiler looked at, and what it found there. */
struct dependency {
    const char *path;
    uint64_t kind;
    struct hash content;
    uint64_t same_as; /* 1 + the index of the first dependency that is this very file, or 0. */
};
struct dependencies LIST_OF(struct dependency);

struct manifest {
    struct dependencies dependencies; /* In the order of the first look at each. */
};

/* What a kernel's parameter is. These are kcache_type in the public header. */
enum parameter_type {
    TYPE_UNKNOWN = '?',
    TYPE_SIGNED = 'i',
    TYPE_UNSIGNED = 'u',
    TYPE_INTEGER = 'n', /* Or a pointer: all that PTX tells. */
    TYPE_BOOL = 'b',
    TYPE_FLOAT = 'f',
    TYPE_BFLOAT = 'B',
    TYPE_POINTER = 'p',
};

/* A kernel or a device variable. */
struct symbol {
    const char *name;
    const char *demangled;     /* Empty if the name is not mangled. */
    bool has_parameters;       /* Whether `parameters` is known. */
    bool has_resources;        /* Whether the last three are. */
    struct numbers parameters; /* The size of each. */
    const char *types;         /* One letter for each, or empty. */
    uint64_t registers;
    uint64_t stack_bytes;
    uint64_t shared_bytes;
};
struct symbols LIST_OF(struct symbol);

/* One loadable module. */
struct image {
    struct bytes cubin;
    const char *ptx;
    struct bytes ltoir;
    struct symbols kernels;
    struct symbols variables;
    const char *cubin_arch, *ptx_arch; /* Empty: the artifact's. */
};
struct images LIST_OF(struct image);

struct artifact {
    struct hash digest;
    const char *name;
    const char *arch;
    const char *build;     /* Identifies the toolchain: its libraries' build-ids. */
    const char *toolchain; /* For people: "NVRTC 13.0". */
    uint64_t next_arch;    /* The next architecture after `arch` that the toolchain knows. */
    uint64_t compile_microseconds;
    const char *log;
    uint64_t log_padding; /* NVRTC sometimes counts more than one NUL after its log. */
    struct pairs lowered; /* Name expression, mangled name. */
    struct images images;
    uint64_t revision; /* The ARTIFACT_REVISION of the worker that made it. Release 1 wrote none. */
};

/* Goes up when a fault is fixed that made workers store wrong code, so that the entries which may
 * have that fault can be told from later ones with the same key. */
#define ARTIFACT_REVISION 1

extern const struct schema pair_schema, request_schema, dependency_schema, manifest_schema,
    artifact_schema;

/* The key of the entry that has this artifact, and a manifest with this hash. */
struct hash entry_key(const struct artifact *artifact, struct hash manifest);

/* Whether the dependency is a file that the compile had already reached by a different path, such
 * as a symbolic or a hard link. Paths that differ only in "." and ".." do not count. */
bool dependency_is_link(struct arena *arena, const struct manifest *manifest,
                        const struct dependency *dependency);

/* Whether two dependencies saw the same thing, wherever they looked. */
static inline bool dependency_agrees(const struct dependency *a, const struct dependency *b)
{
    return a->kind == b->kind && hash_equal(a->content, b->content);
}

/* What the image's cubin, or else its PTX, was made for. */
static inline const char *image_arch(const struct artifact *artifact, const struct image *image,
                                     bool of_cubin)
{
    const char *own = of_cubin ? image->cubin_arch : image->ptx_arch;
    return text_is_empty(own) ? artifact->arch : own;
}

/* The arch_rank of the image's cubin, or else of its PTX, for a GPU. 0 if it has no such code. */
unsigned image_rank(const struct artifact *artifact, const struct image *image, bool of_cubin,
                    unsigned gpu);

/* How well the code that the artifact holds serves a GPU: the rank of its worst module. An artifact
 * of which only some modules run has the lowest rank but 0. */
unsigned artifact_rank(const struct artifact *artifact, unsigned gpu);

static inline const char *symbol_display_name(const struct symbol *symbol)
{
    return text_is_empty(symbol->demangled) ? symbol->name : symbol->demangled;
}

bool label_check(const char *label, struct error *error);
