/* Lists the adapters, which are the Python modules that `kcache exec` starts for frameworks. */
#pragma once

/* Each row holds the adapter's name, in python/kcache/adapters and in KCACHE_SKIP. The adapter
 * starts when Python imports the extension module that comes next, from a path that has the last
 * text. */
#define ADAPTERS(X)                                                                                \
    X("triton", "libtriton", "")                                                                   \
    X("inductor", "_C", "/torch/_C.")                                                              \
    X("cupy", "_routines_math", "")                                                                \
    X("jax", "cpu_feature_guard", "/jaxlib/")

#define ADAPTER_IN_LIST(name, extension, folder) "," name
/* All that KCACHE_SKIP may name. */
#define SKIP_NAMES "nvcc,ptxas,gcc,clang,driver" ADAPTERS(ADAPTER_IN_LIST)
