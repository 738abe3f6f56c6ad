/* libkcache compiles CUDA source once, and then loads and launches the code from a cache.
 *
 *     kcache_compile -> kcache_module_load -> kcache_module_kernel -> kcache_launch
 *
 * A call that can fail returns a status. If the call's last argument is not NULL, that argument
 * receives an error object on failure, and NULL on success. The caller frees the error object.
 *
 * Option structs begin with their size, so that they can grow: set `size` to the struct's sizeof.
 * Zero in any other member means that member's default. The library keeps no reference to an option
 * struct or its contents after the call.
 *
 * Every function may be called from any thread. After a fork, a client stays usable in both the
 * parent and the child. The library prints nothing, never exits, and leaves signals alone. Each
 * *_free function accepts NULL. The enums may gain values. */
#ifndef KCACHE_H
#define KCACHE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define KCACHE_API __attribute__((visibility("default")))

/* Returns the library's release, such as "2.0.0". */
KCACHE_API const char *kcache_version(void);

/* Errors */

typedef enum kcache_status {
    KCACHE_OK = 0,
    KCACHE_ERROR_INVALID = 1,    /* A bad argument, option, architecture or setting. */
    KCACHE_ERROR_NOT_FOUND = 2,  /* No such file, kernel or variable. */
    KCACHE_ERROR_NOT_CACHED = 3, /* A miss where compiling is not allowed. */
    KCACHE_ERROR_COMPILE = 4,    /* The code has errors. The error's log lists them all. */
    KCACHE_ERROR_TOOLCHAIN = 5,  /* NVRTC is missing or unusable. */
    KCACHE_ERROR_DRIVER = 6,     /* The CUDA driver is missing, or refused a call. */
    KCACHE_ERROR_DAEMON = 7,     /* No daemon could be reached or started. */
    KCACHE_ERROR_TIMEOUT = 8,
    KCACHE_ERROR_CRASHED = 9, /* The compiler crashed. */
    KCACHE_ERROR_LIMIT = 10,  /* The request exceeds a documented limit. */
    KCACHE_ERROR_IO = 11,
    KCACHE_ERROR_MEMORY = 12,
    KCACHE_ERROR_CANCELLED = 13
} kcache_status;

typedef struct kcache_error kcache_error;

KCACHE_API kcache_status kcache_error_status(const kcache_error *error);
/* Returns a message that says what failed, on what, and what to do. */
KCACHE_API const char *kcache_error_message(const kcache_error *error);
/* Returns the compiler's log, or "". */
KCACHE_API const char *kcache_error_log(const kcache_error *error);
KCACHE_API void kcache_error_free(kcache_error *error);

/* Clients. Every function that takes a client accepts NULL, which means a shared default client.
 * The default client is set up from the environment on first use. */

typedef struct kcache_client kcache_client;

enum {
    /* Run a daemon for this client alone, with its store in memory. Nothing is shared. */
    KCACHE_CLIENT_PRIVATE = 1,
    /* kcache_fetch looks only in this client's seeds, so that a label that they lack is an error,
     * whatever the user's store holds. This flag is like KCACHE_LABELS_FROM_SEEDS=1. */
    KCACHE_CLIENT_LABELS_FROM_SEEDS = 2
};

typedef struct kcache_client_options {
    size_t size;
    const char *dir;    /* Overrides KCACHE_DIR. */
    const char *socket; /* Overrides KCACHE_SOCKET. */
    const char *nvrtc;  /* Overrides KCACHE_NVRTC. */
    const char *daemon; /* The kcached to start. By default, the one installed with the library. */
    uint64_t flags;     /* KCACHE_CLIENT_... */

    /* A thread that is waiting in the library, for a compile or anything else, calls this function
     * ten times a second and after each signal. If the function returns nonzero, that thread's call
     * ends with KCACHE_ERROR_CANCELLED. */
    int (*cancelled)(void *context);
    void *context;

    const char *seeds;  /* Overrides KCACHE_SEEDS: bundles, separated by ':'. */
    const char *remote; /* Overrides KCACHE_REMOTE. */
} kcache_client_options;

/* `options` may be NULL. Nothing is started or connected until the first request. */
KCACHE_API kcache_status kcache_client_new(const kcache_client_options *options,
                                           kcache_client **client, kcache_error **error);
/* No call on the client may be in progress. The client's artifacts and modules stay valid. */
KCACHE_API void kcache_client_free(kcache_client *client);

/* Compiling. A compile needs no GPU if an architecture is named, and never creates CUDA state. */

typedef struct kcache_artifact kcache_artifact;

typedef struct kcache_header {
    const char *name; /* The name as an #include spells it. */
    const char *text;
} kcache_header;

enum {
    /* Give the request to NVRTC unchanged: no added headers, translated flags or fixed folder
     * names. */
    KCACHE_RAW = 1,
    /* A miss fails with KCACHE_ERROR_NOT_CACHED. Code for an older GPU is accepted, if the
     * requested GPU can run that code. */
    KCACHE_CACHED_ONLY = 2,
    /* For a link: compile sources to LTO IR, and optimise across them. */
    KCACHE_LTO = 4,
    /* Compile with nvcc, which also accepts host code. The request may have no names and no
     * in-memory headers. */
    KCACHE_USE_NVCC = 8
};

typedef struct kcache_request {
    size_t size;
    /* The source file, which is CUDA C++ or PTX. Quoted includes in CUDA C++ are looked for beside
     * this file. */
    const char *path;
    /* If set, the text of the source. `path` is then optional, only names the source, and is not
     * read. */
    const char *source;
    /* The architecture: "sm_90", "90", "9.0", "sm_90a", "compute_90" (PTX alone) or "native". The
     * default is the GPU of the current context, or else the first GPU. */
    const char *arch;
    /* NVRTC's or nvcc's options, in order: "-Iinclude", "-DTILE=16", "--use_fast_math". */
    const char *const *options;
    size_t option_count;
    /* Name expressions, which instantiate templates: "reduce<float>". */
    const char *const *names;
    size_t name_count;
    const kcache_header *headers;
    size_t header_count;
    uint64_t flags;      /* KCACHE_RAW, KCACHE_CACHED_ONLY, KCACHE_USE_NVCC */
    uint64_t timeout_ms; /* Overrides KCACHE_COMPILE_TIMEOUT. */
    /* If set, the size of `source`, which then needs no NUL. The size is required for binary
     * code. */
    size_t source_size;
    /* A label for the result, by which kcache_fetch finds it. Any other entry for the same
     * architecture loses this label. The request fails if the label cannot be moved. */
    const char *label;
    /* If set, the call gives up on this request with KCACHE_ERROR_TIMEOUT this many milliseconds
     * after it began the request, whatever it is waiting for. The request's compile is stopped,
     * unless another request waits for that compile. */
    uint64_t deadline_ms;
} kcache_request;

KCACHE_API kcache_status kcache_compile(kcache_client *client, const kcache_request *request,
                                        kcache_artifact **artifact, kcache_error **error);

/* Compiles many requests. The hits share one round trip, and the misses compile in parallel. Each
 * request gets either an artifact or an error, and NULL in the other array. `errors` may be NULL.
 * Returns the status of the first request that failed. If two requests set one label for one
 * architecture, the one that finishes later keeps it. */
KCACHE_API kcache_status kcache_compile_many(kcache_client *client, const kcache_request *requests,
                                             size_t count, kcache_artifact **artifacts,
                                             kcache_error **errors);

/* Starts to compile the requests in the background, and returns at once. A later compile of one of
 * them then hits, or joins the compile in progress. That later call also reports any error, and
 * sets any label. The work stops if the client is freed or the process exits, and a child of fork
 * does not inherit it. Each call starts a thread, so pass many requests in one call. A private
 * client does not prefetch. */
KCACHE_API kcache_status kcache_prefetch(kcache_client *client, const kcache_request *requests,
                                         size_t count, kcache_error **error);

typedef struct kcache_link_options {
    size_t size;
    /* The architecture for all of the inputs. Each input's own `arch` is ignored. */
    const char *arch;
    /* Options for every input that is compiled. They come before the input's own options. */
    const char *const *options;
    size_t option_count;
    uint64_t flags; /* KCACHE_LTO, KCACHE_CACHED_ONLY */
    uint64_t timeout_ms;
    const char *label;
    uint64_t deadline_ms;
} kcache_link_options;

/* Links inputs into one module. An input may be source, PTX, LTO IR, or a relocatable cubin,
 * fatbin, object or static library. Source is compiled as relocatable code. Each part is cached,
 * and so is the result. `options` may be NULL. */
KCACHE_API kcache_status kcache_link(kcache_client *client, const kcache_request *inputs,
                                     size_t count, const kcache_link_options *options,
                                     kcache_artifact **artifact, kcache_error **error);

/* Imports the code that the request's architecture can run. The input may be PTX, a cubin, a
 * fatbin, or an object, library or executable built by nvcc. The file is only read, never run or
 * loaded. */
KCACHE_API kcache_status kcache_import(kcache_client *client, const kcache_request *request,
                                       kcache_artifact **artifact, kcache_error **error);

/* Fetches the entry that has this label for `arch`. If there is none, fetches an entry with this
 * label whose cubin such a GPU can run, or else an entry whose PTX such a GPU can run. `arch` may
 * be NULL, as in a request. No file and no toolchain is checked. */
KCACHE_API kcache_status kcache_fetch(kcache_client *client, const char *label, const char *arch,
                                      kcache_artifact **artifact, kcache_error **error);

/* Like kcache_fetch, for many labels in one round trip. Results and errors are returned as by
 * kcache_compile_many. */
KCACHE_API kcache_status kcache_fetch_many(kcache_client *client, const char *const *labels,
                                           size_t count, const char *arch,
                                           kcache_artifact **artifacts, kcache_error **errors);

/* Other compilers. kcache_memoize caches the work of a compiler that the caller runs itself. */

typedef struct kcache_outputs kcache_outputs;

/* The key is the caller's promise. `tool`, `version`, `name`, `arch`, `options` and `input`
 * together must hold everything that decides the outputs. kcache checks no file for such a job, so
 * whatever is left out makes stale hits, here and wherever the entry is shared. */
typedef struct kcache_job {
    size_t size;
    /* The compiler's name, such as "triton": up to 63 letters, digits, '_', '-' and '.'. */
    const char *tool;
    const char *version; /* Identifies the compiler's build. */
    const char *name;    /* The entry's name in `kcache ls`, such as the kernel's name. */
    const char *arch; /* As in kcache_request, but by default the entry is for no architecture. */
    /* kcache does not interpret the options. It names those that differ to explain a miss. */
    const char *const *options;
    size_t option_count;
    const void *input; /* The source, or any other bytes that decide the outputs. */
    size_t input_size;

    /* Makes the outputs on a miss, and gives each to kcache_outputs_add. It returns 0 on success.
     * It runs at most once, on the calling thread, and may call kcache for other jobs. It must
     * return, and not throw or jump out. */
    int (*make)(kcache_outputs *outputs, void *context);
    void *context;

    uint64_t lease_ms;   /* For kcache_get: how long a miss holds a lease. 0 takes none. */
    uint64_t made_in_ms; /* For kcache_put: the time that each hit is counted as saving. */
} kcache_job;

/* Finds the job's entry, or calls `make` and stores its outputs. Of all the processes that miss at
 * once, one calls `make`, and the others wait for its outputs. If no daemon can be reached, `make`
 * is still called. If `make` fails, nothing is stored, and the status is KCACHE_ERROR_COMPILE.
 * KCACHE_CACHED_ONLY=1 makes a miss an error. */
KCACHE_API kcache_status kcache_memoize(kcache_client *client, const kcache_job *job,
                                        kcache_artifact **artifact, kcache_error **error);

/* Adds a copy of one output. Its name, such as "ptx", has the same form as a tool's. A job has from
 * 1 to 256 outputs, and their names differ in more than letter case. If an output is refused,
 * kcache_memoize fails and says why. */
KCACHE_API void kcache_outputs_add(kcache_outputs *outputs, const char *name, const void *data,
                                   size_t size);

/* kcache_get and kcache_put are for a caller whose own cache is two calls, and not a callback. They
 * ignore `make`. The value is the artifact's output KCACHE_VALUE. */
#define KCACHE_VALUE "value"

/* Finds the job's entry, or fails with KCACHE_ERROR_NOT_CACHED, as it also does if no daemon can be
 * reached. With `lease_ms`, a miss takes a lease, and other threads and processes that ask with a
 * lease wait until it ends. It ends at any kcache_put of the job, when its time is up, or when the
 * client is freed or its process dies. */
KCACHE_API kcache_status kcache_get(kcache_client *client, const kcache_job *job,
                                    kcache_artifact **artifact, kcache_error **error);

/* Stores the value, in place of any earlier one, and ends the job's lease. If `data` is NULL, it
 * only ends the lease. It fails if the value was not stored. */
KCACHE_API kcache_status kcache_put(kcache_client *client, const kcache_job *job, const void *data,
                                    size_t size, kcache_error **error);

/* Artifacts. The data that these functions return is valid until the artifact is freed. */

typedef enum kcache_outcome {
    KCACHE_OUTCOME_COMPILED = 1,
    KCACHE_OUTCOME_HIT = 2,
    KCACHE_OUTCOME_JOINED = 3, /* A compile in progress for another request served this request. */
    KCACHE_OUTCOME_SEED = 4,
    KCACHE_OUTCOME_REMOTE = 5
} kcache_outcome;

/* Each function returns NULL, with a size of 0, if the artifact has no such code. `size` may be
 * NULL. The PTX is a C string, and its size does not count the NUL. */
KCACHE_API const void *kcache_artifact_cubin(const kcache_artifact *artifact, size_t *size);
KCACHE_API const char *kcache_artifact_ptx(const kcache_artifact *artifact, size_t *size);
KCACHE_API const void *kcache_artifact_ltoir(const kcache_artifact *artifact, size_t *size);

/* Returns an output of kcache_memoize, or NULL if the artifact has no output with this name. `size`
 * may be NULL. The data is aligned for any type. A NUL follows it, which its size does not count.
 */
KCACHE_API const void *kcache_artifact_output(const kcache_artifact *artifact, const char *name,
                                              size_t *size);
/* Returns the name of the output at `index`, or NULL if `index` is past the last output. */
KCACHE_API const char *kcache_artifact_output_name(const kcache_artifact *artifact, size_t index);

/* Returns the compiler's warnings, or "". A hit has the warnings too. */
KCACHE_API const char *kcache_artifact_log(const kcache_artifact *artifact);
/* Returns the key by which the kcache command names the entry. Programs must not compute keys. */
KCACHE_API const char *kcache_artifact_key(const kcache_artifact *artifact);
/* Returns the architecture of the code, such as "sm_90". */
KCACHE_API const char *kcache_artifact_arch(const kcache_artifact *artifact);
KCACHE_API kcache_outcome kcache_artifact_outcome(const kcache_artifact *artifact);

/* Returns the mangled name for one of the request's name expressions, or for the plain name of a
 * kernel or variable. Returns NULL if there is no match, or more than one match. */
KCACHE_API const char *kcache_artifact_lowered_name(const kcache_artifact *artifact,
                                                    const char *name);
/* Returns the mangled name of the kernel at `index`, or NULL if `index` is past the last kernel. */
KCACHE_API const char *kcache_artifact_kernel(const kcache_artifact *artifact, size_t index);

typedef enum kcache_resource {
    KCACHE_RESOURCE_REGISTERS = 1,   /* For each thread. */
    KCACHE_RESOURCE_STACK_BYTES = 2, /* For each thread: its local arrays and its spills. */
    KCACHE_RESOURCE_SPILLS = 3,      /* The instructions that spill a register, or load it again. */
    KCACHE_RESOURCE_SHARED_BYTES = 4 /* For each block, without dynamic shared memory. */
} kcache_resource;

/* Gets how much of a resource a kernel uses, with no GPU. `kernel` is a name as for
 * kcache_module_kernel. The amount is -1 if the code does not say, as PTX does not. */
KCACHE_API kcache_status kcache_artifact_resource(const kcache_artifact *artifact,
                                                  const char *kernel, kcache_resource resource,
                                                  int64_t *amount, kcache_error **error);

/* Makes a new artifact that holds only the module that has `kernel`.
 *
 * An imported artifact has one module for each of its source files. Once the artifact is loaded,
 * the kernels of all its modules can be found. But the functions above that return code, and
 * kcache_module_handle, give only the first module. */
KCACHE_API kcache_status kcache_artifact_select(const kcache_artifact *artifact, const char *kernel,
                                                kcache_artifact **selected, kcache_error **error);

KCACHE_API void kcache_artifact_free(kcache_artifact *artifact);

/* Loading. These functions and the launch functions work in the calling thread's current context.
 * If the thread has no context, they make the first GPU's primary context current, as the CUDA
 * runtime does. One module serves every context and GPU of the process. Each context has its own
 * copy of the module's variables. */

typedef struct kcache_module kcache_module;
typedef struct kcache_kernel kcache_kernel; /* A kernel belongs to its module. */

struct CUmod_st;    /* CUmodule */
struct CUfunc_st;   /* CUfunction, cudaFunction_t */
struct CUstream_st; /* CUstream, cudaStream_t */

/* The artifact may be freed afterwards. */
KCACHE_API kcache_status kcache_module_load(const kcache_artifact *artifact, kcache_module **module,
                                            kcache_error **error);
/* None of the module's kernels may still be running, or be in a graph that will run. */
KCACHE_API void kcache_module_free(kcache_module *module);

/* `name` is a plain name ("saxpy", "ns::saxpy", "saxpy(float*, int)"), one of the request's name
 * expressions, or a mangled name. */
KCACHE_API kcache_status kcache_module_kernel(kcache_module *module, const char *name,
                                              kcache_kernel **kernel, kcache_error **error);

/* Gets the device address and size of a __device__ or __constant__ variable. `size` may be NULL. */
KCACHE_API kcache_status kcache_module_variable(kcache_module *module, const char *name,
                                                void **address, size_t *size, kcache_error **error);

/* These functions get the driver's own handles, in the current context. The module still owns the
 * handles. */
KCACHE_API kcache_status kcache_module_handle(kcache_module *module, struct CUmod_st **handle,
                                              kcache_error **error);
KCACHE_API kcache_status kcache_kernel_handle(kcache_kernel *kernel, struct CUfunc_st **handle,
                                              kcache_error **error);

typedef enum kcache_type {
    KCACHE_TYPE_NONE = 0,      /* There is no such parameter. */
    KCACHE_TYPE_UNKNOWN = '?', /* A struct, an enum, or a type that the code does not reveal. */
    KCACHE_TYPE_SIGNED = 'i',
    KCACHE_TYPE_UNSIGNED = 'u',
    KCACHE_TYPE_INTEGER = 'n', /* Signed, unsigned or a pointer: PTX does not say which. */
    KCACHE_TYPE_BOOL = 'b',
    KCACHE_TYPE_FLOAT = 'f', /* __half, float or double, depending on the size. */
    KCACHE_TYPE_BFLOAT = 'B',
    KCACHE_TYPE_POINTER = 'p'
} kcache_type;

/* Returns the type of the kernel's parameter at `index`, and stores its size. `size` may be
 * NULL. */
KCACHE_API kcache_type kcache_kernel_parameter(const kcache_kernel *kernel, size_t index,
                                               size_t *size);

/* Returns the type of the numbers that the parameter at `index` points to, and stores the size of
 * one. `size` may be NULL. Any integer is KCACHE_TYPE_INTEGER, and float4 counts as float. The type
 * is KCACHE_TYPE_UNKNOWN for an extern "C" kernel, and for void, characters, structs and vectors of
 * integers. */
KCACHE_API kcache_type kcache_kernel_element(const kcache_kernel *kernel, size_t index,
                                             size_t *size);

/* Occupancy, in the current context. `shared_bytes` is the dynamic shared memory of a block. */

/* Gets how many blocks of `threads` threads one multiprocessor runs at once. */
KCACHE_API kcache_status kcache_kernel_occupancy(kcache_kernel *kernel, unsigned threads,
                                                 unsigned shared_bytes, unsigned *blocks,
                                                 kcache_error **error);
/* Gets the number of threads in a block that gives the highest occupancy. */
KCACHE_API kcache_status kcache_kernel_block_size(kcache_kernel *kernel, unsigned shared_bytes,
                                                  unsigned *threads, kcache_error **error);
/* Asks for `percent` of the most shared memory that a multiprocessor can have, which leaves the
 * rest to its L1 cache. With -1, the driver chooses again. */
KCACHE_API kcache_status kcache_kernel_set_carveout(kcache_kernel *kernel, int percent,
                                                    kcache_error **error);

/* Launching */

enum {
    /* All blocks run at once, so that the grid may synchronise. */
    KCACHE_LAUNCH_COOPERATIVE = 1,
    /* Programmatic dependent launch: the kernel may start before the stream's previous kernel
     * ends. */
    KCACHE_LAUNCH_DEPENDENT = 2
};

typedef struct kcache_launch_options {
    size_t size;
    unsigned grid[3];           /* In blocks. x must be set; y and z default to 1. */
    unsigned block[3];          /* In threads, with the same rules as `grid`. */
    unsigned cluster[3];        /* In blocks, with the same rules. By default, no clusters. */
    unsigned shared_bytes;      /* Dynamic shared memory. Above 48 KiB, kcache opts in for you. */
    struct CUstream_st *stream; /* If the stream is being captured, the launch is captured too. */
    uint64_t flags;             /* KCACHE_LAUNCH_... */
} kcache_launch_options;

/* `arguments` points to each of the kernel's arguments in turn, as for cuLaunchKernel. Returns once
 * the launch is queued. */
KCACHE_API kcache_status kcache_launch(kcache_kernel *kernel, const kcache_launch_options *options,
                                       void **arguments, kcache_error **error);

/* Like kcache_launch, but first checks the arguments' count and sizes against the kernel's
 * parameters. */
KCACHE_API kcache_status kcache_launch_checked(kcache_kernel *kernel,
                                               const kcache_launch_options *options,
                                               void **arguments, const size_t *sizes, size_t count,
                                               kcache_error **error);

#ifdef __cplusplus
}
#endif

#endif
