/* libkcache: compile CUDA source once, then load and launch it from the cache.
 *
 *     kcache_compile -> kcache_module_load -> kcache_module_kernel -> kcache_launch
 *
 * Errors. A call that can fail returns a status. If its last argument is not NULL, it also gets an
 * error object on failure, which the caller frees, and NULL on success.
 *
 * Option structs begin with their size, so that they can grow: set `size` to the struct's sizeof.
 * Zero in any other member means its default. Nothing is kept from them after the call.
 *
 * Every function may be called from any thread, and a client stays usable on both sides of a fork.
 * The library prints nothing, never exits, and leaves signals alone. Each *_free accepts NULL.
 * The enums may gain values. */
#ifndef KCACHE_H
#define KCACHE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define KCACHE_API __attribute__((visibility("default")))

/* The library's release, such as "1.1.0". */
KCACHE_API const char *kcache_version(void);

/* Errors */

typedef enum kcache_status {
    KCACHE_OK = 0,
    KCACHE_ERROR_INVALID = 1,    /* A bad argument, option, architecture or setting. */
    KCACHE_ERROR_NOT_FOUND = 2,  /* No such file, kernel or variable. */
    KCACHE_ERROR_NOT_CACHED = 3, /* A miss where compiling is not allowed. */
    KCACHE_ERROR_COMPILE = 4,    /* The code has errors. The error's log has them all. */
    KCACHE_ERROR_TOOLCHAIN = 5,  /* NVRTC is missing or unusable. */
    KCACHE_ERROR_DRIVER = 6,     /* The CUDA driver is missing, or refused. */
    KCACHE_ERROR_DAEMON = 7,     /* No daemon could be reached or started. */
    KCACHE_ERROR_TIMEOUT = 8,
    KCACHE_ERROR_CRASHED = 9, /* The compiler did. */
    KCACHE_ERROR_LIMIT = 10,  /* The request is past a stated limit. */
    KCACHE_ERROR_IO = 11,
    KCACHE_ERROR_MEMORY = 12,
    KCACHE_ERROR_CANCELLED = 13
} kcache_status;

typedef struct kcache_error kcache_error;

KCACHE_API kcache_status kcache_error_status(const kcache_error *error);
/* What failed, on what, and what to do. */
KCACHE_API const char *kcache_error_message(const kcache_error *error);
/* The compiler's log, or "". */
KCACHE_API const char *kcache_error_log(const kcache_error *error);
KCACHE_API void kcache_error_free(kcache_error *error);

/* Clients. Where one is taken, NULL is a shared one, set up from the environment on first use. */

typedef struct kcache_client kcache_client;

enum {
    /* Share nothing: run a daemon for this client alone, with its store in memory. */
    KCACHE_CLIENT_PRIVATE = 1,
    /* kcache_fetch looks only in this client's seeds, so that no label in the user's store can take
     * the place of one that the application ships. Like KCACHE_LABELS_FROM_SEEDS=1. */
    KCACHE_CLIENT_LABELS_FROM_SEEDS = 2
};

typedef struct kcache_client_options {
    size_t size;
    const char *dir;    /* In place of KCACHE_DIR. */
    const char *socket; /* In place of KCACHE_SOCKET. */
    const char *nvrtc;  /* In place of KCACHE_NVRTC. */
    const char *daemon; /* The kcached to start. By default, the one installed with the library. */
    uint64_t flags;     /* KCACHE_CLIENT_... */

    /* Called on a thread that is waiting, for a compile or anything else, ten times a second and
     * after each signal. If it returns nonzero, that thread's call ends with
     * KCACHE_ERROR_CANCELLED. */
    int (*cancelled)(void *context);
    void *context;

    const char *seeds;  /* In place of KCACHE_SEEDS: bundles, separated by ':'. */
    const char *remote; /* In place of KCACHE_REMOTE. */
} kcache_client_options;

/* `options` may be NULL. Nothing is started or connected until the first request. */
KCACHE_API kcache_status kcache_client_new(const kcache_client_options *options,
                                           kcache_client **client, kcache_error **error);
/* No call on it may be under way. Its artifacts and modules stay valid. */
KCACHE_API void kcache_client_free(kcache_client *client);

/* Compiling. It needs no GPU if an architecture is named, and never makes CUDA state. */

typedef struct kcache_artifact kcache_artifact;

typedef struct kcache_header {
    const char *name; /* As an #include spells it. */
    const char *text;
} kcache_header;

enum {
    /* Give NVRTC exactly this: no added headers, translated flags or fixed folder names. */
    KCACHE_RAW = 1,
    /* A miss is KCACHE_ERROR_NOT_CACHED. Code for an older GPU will do, if this one can run it. */
    KCACHE_CACHED_ONLY = 2,
    /* For a link: compile sources to LTO IR, and optimise across them. */
    KCACHE_LTO = 4
};

typedef struct kcache_request {
    size_t size;
    /* The source file: CUDA C++, whose quoted includes are looked for beside it, or PTX. */
    const char *path;
    /* If set, the source itself. `path`, if there is one, then only names it and is not read. */
    const char *source;
    /* "sm_90", "90", "9.0", "sm_90a", "compute_90" (PTX alone) or "native". By default, the GPU of
     * the current context, or else the first. */
    const char *arch;
    /* NVRTC's or nvcc's, in order: "-Iinclude", "-DTILE=16", "--use_fast_math". */
    const char *const *options;
    size_t option_count;
    /* Name expressions, which instantiate templates: "reduce<float>". */
    const char *const *names;
    size_t name_count;
    const kcache_header *headers;
    size_t header_count;
    uint64_t flags;      /* KCACHE_RAW, KCACHE_CACHED_ONLY */
    uint64_t timeout_ms; /* In place of KCACHE_COMPILE_TIMEOUT. */
    /* If set, the size of `source`, which then needs no NUL. Binary code must have it. */
    size_t source_size;
    /* A name that the result gets, for kcache_fetch. It is taken from any entry that had it for the
     * same architecture. */
    const char *label;
    /* If set, the call gives up on this request with KCACHE_ERROR_TIMEOUT so long after it began,
     * whatever it is waiting for. A compile that nobody else waits for is stopped. */
    uint64_t deadline_ms;
} kcache_request;

KCACHE_API kcache_status kcache_compile(kcache_client *client, const kcache_request *request,
                                        kcache_artifact **artifact, kcache_error **error);

/* Hits take one round trip together, and misses compile in parallel. Each request ends with an
 * artifact or an error, and NULL for the other. `errors` may be NULL. Returns the status of the
 * first request that failed. */
KCACHE_API kcache_status kcache_compile_many(kcache_client *client, const kcache_request *requests,
                                             size_t count, kcache_artifact **artifacts,
                                             kcache_error **errors);

typedef struct kcache_link_options {
    size_t size;
    const char *arch; /* For all of the inputs, whose own is not looked at. */
    /* For every input that is compiled, ahead of its own. */
    const char *const *options;
    size_t option_count;
    uint64_t flags; /* KCACHE_LTO, KCACHE_CACHED_ONLY */
    uint64_t timeout_ms;
    const char *label;
    uint64_t deadline_ms;
} kcache_link_options;

/* Links inputs into one module. Each is source, which is compiled as relocatable; PTX; LTO IR; or a
 * relocatable cubin, fatbin, object or static library. Each part is cached, and so is the result.
 * `options` may be NULL. */
KCACHE_API kcache_status kcache_link(kcache_client *client, const kcache_request *inputs,
                                     size_t count, const kcache_link_options *options,
                                     kcache_artifact **artifact, kcache_error **error);

/* Takes in the code that the request's architecture can run from PTX, a cubin, a fatbin, or an
 * object, library or executable built by nvcc. The file is only read, never run or loaded. */
KCACHE_API kcache_status kcache_import(kcache_client *client, const kcache_request *request,
                                       kcache_artifact **artifact, kcache_error **error);

/* The label's entry for `arch`, or else one whose cubin, or else whose PTX, such a GPU can run.
 * `arch` may be NULL, as in a request. No file and no toolchain is checked. */
KCACHE_API kcache_status kcache_fetch(kcache_client *client, const char *label, const char *arch,
                                      kcache_artifact **artifact, kcache_error **error);

/* The same for a whole set, in one round trip. It ends as kcache_compile_many does. */
KCACHE_API kcache_status kcache_fetch_many(kcache_client *client, const char *const *labels,
                                           size_t count, const char *arch,
                                           kcache_artifact **artifacts, kcache_error **errors);

/* Artifacts. What these return is valid until the artifact is freed. */

typedef enum kcache_outcome {
    KCACHE_OUTCOME_COMPILED = 1,
    KCACHE_OUTCOME_HIT = 2,
    KCACHE_OUTCOME_JOINED = 3, /* Another request's compile was under way, and served this one. */
    KCACHE_OUTCOME_SEED = 4,
    KCACHE_OUTCOME_REMOTE = 5
} kcache_outcome;

/* Each is NULL, with a size of 0, if the artifact has no such code. `size` may be NULL. The PTX is
 * a C string, and its size does not count the NUL. */
KCACHE_API const void *kcache_artifact_cubin(const kcache_artifact *artifact, size_t *size);
KCACHE_API const char *kcache_artifact_ptx(const kcache_artifact *artifact, size_t *size);
KCACHE_API const void *kcache_artifact_ltoir(const kcache_artifact *artifact, size_t *size);

/* The compiler's warnings, on a hit too, or "". */
KCACHE_API const char *kcache_artifact_log(const kcache_artifact *artifact);
/* The entry's name in the kcache command. It is not for programs to compute. */
KCACHE_API const char *kcache_artifact_key(const kcache_artifact *artifact);
/* What the code is for, such as "sm_90". */
KCACHE_API const char *kcache_artifact_arch(const kcache_artifact *artifact);
KCACHE_API kcache_outcome kcache_artifact_outcome(const kcache_artifact *artifact);

/* The mangled name for one of the request's name expressions, or for the plain name of a kernel or
 * variable. NULL if there is none, or more than one. */
KCACHE_API const char *kcache_artifact_lowered_name(const kcache_artifact *artifact,
                                                    const char *name);
/* The mangled name of each kernel in turn, and then NULL. */
KCACHE_API const char *kcache_artifact_kernel(const kcache_artifact *artifact, size_t index);

/* What was imported has a module for each of its source files. Loading it finds any of their
 * kernels, but the code above, and kcache_module_handle, are the first one's. This gives another
 * artifact, of just the module that has this kernel. */
KCACHE_API kcache_status kcache_artifact_select(const kcache_artifact *artifact, const char *kernel,
                                                kcache_artifact **selected, kcache_error **error);

KCACHE_API void kcache_artifact_free(kcache_artifact *artifact);

/* Loading. These and the launches work in the calling thread's current context. If it has none,
 * they make the first GPU's primary context current, as the CUDA runtime does. One module serves
 * every context and GPU of the process; each context has its own copy of the variables. */

typedef struct kcache_module kcache_module;
typedef struct kcache_kernel kcache_kernel; /* Belongs to its module. */

struct CUmod_st;    /* CUmodule */
struct CUfunc_st;   /* CUfunction, cudaFunction_t */
struct CUstream_st; /* CUstream, cudaStream_t */

/* The artifact may be freed afterwards. */
KCACHE_API kcache_status kcache_module_load(const kcache_artifact *artifact, kcache_module **module,
                                            kcache_error **error);
/* None of its kernels may still be running, or be in a graph that will run. */
KCACHE_API void kcache_module_free(kcache_module *module);

/* `name` is a plain name ("saxpy", "ns::saxpy", "saxpy(float*, int)"), one of the request's name
 * expressions, or a mangled name. */
KCACHE_API kcache_status kcache_module_kernel(kcache_module *module, const char *name,
                                              kcache_kernel **kernel, kcache_error **error);

/* The device address and size of a __device__ or __constant__ variable. `size` may be NULL. */
KCACHE_API kcache_status kcache_module_variable(kcache_module *module, const char *name,
                                                void **address, size_t *size, kcache_error **error);

/* The driver's own handles, in the current context. They stay the module's. */
KCACHE_API kcache_status kcache_module_handle(kcache_module *module, struct CUmod_st **handle,
                                              kcache_error **error);
KCACHE_API kcache_status kcache_kernel_handle(kcache_kernel *kernel, struct CUfunc_st **handle,
                                              kcache_error **error);

typedef enum kcache_type {
    KCACHE_TYPE_NONE = 0,      /* There is no such parameter. */
    KCACHE_TYPE_UNKNOWN = '?', /* A struct, an enum, or one whose type the code does not tell. */
    KCACHE_TYPE_SIGNED = 'i',
    KCACHE_TYPE_UNSIGNED = 'u',
    KCACHE_TYPE_INTEGER = 'n', /* Signed, unsigned or a pointer: all that PTX tells. */
    KCACHE_TYPE_BOOL = 'b',
    KCACHE_TYPE_FLOAT = 'f', /* __half, float or double, by its size. */
    KCACHE_TYPE_BFLOAT = 'B',
    KCACHE_TYPE_POINTER = 'p'
} kcache_type;

/* The type and size of each of a kernel's parameters in turn. `size` may be NULL. */
KCACHE_API kcache_type kcache_kernel_parameter(const kcache_kernel *kernel, size_t index,
                                               size_t *size);

/* Launching */

enum {
    /* All blocks run at once, so that the grid may synchronise. */
    KCACHE_LAUNCH_COOPERATIVE = 1,
    /* Programmatic dependent launch: it may start before the stream's previous kernel ends. */
    KCACHE_LAUNCH_DEPENDENT = 2
};

typedef struct kcache_launch_options {
    size_t size;
    unsigned grid[3];      /* In blocks. x must be set; y and z default to 1. */
    unsigned block[3];     /* In threads, likewise. */
    unsigned cluster[3];   /* In blocks, likewise. By default, no clusters. */
    unsigned shared_bytes; /* Dynamic shared memory. Past 48 KiB, the opt-in is made for you. */
    struct CUstream_st *stream; /* If it is being captured, so is the launch. */
    uint64_t flags;             /* KCACHE_LAUNCH_... */
} kcache_launch_options;

/* `arguments` points to each of the kernel's arguments in turn, as for cuLaunchKernel. Returns once
 * the launch is queued. */
KCACHE_API kcache_status kcache_launch(kcache_kernel *kernel, const kcache_launch_options *options,
                                       void **arguments, kcache_error **error);

/* The same, but first compares the arguments' count and sizes with the kernel's parameters. */
KCACHE_API kcache_status kcache_launch_checked(kcache_kernel *kernel,
                                               const kcache_launch_options *options,
                                               void **arguments, const size_t *sizes, size_t count,
                                               kcache_error **error);

#ifdef __cplusplus
}
#endif

#endif
