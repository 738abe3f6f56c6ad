#include "proto/variables.h"

#include "lib/base/path.h"

/* The variables that nvcc's programs, gcc, clang and binutils read, and those of stdbuf. Each
 * holds flags, paths or a switch. */
/* clang-format off */
static const char *const compilers_own[] = {
    HIDDEN_VARIABLES, "LC_*", "AS_SECURE_LOG_FILE", "BINUTILS_ROOT", "CCC_OVERRIDE_OPTIONS",
    "CC_LOG_DIAGNOSTICS", "CC_PRINT_*", "CICC_PATH", "COMPILER_PATH", "CPATH", "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH", "OBJC*_INCLUDE_PATH", "CUDAFE_FLAGS", "DEPENDENCIES_OUTPUT",
    "EDG_*", "GCC_*", "INCLUDES", "SYSTEM_INCLUDES", "LIBRARIES", "LIBRARY_PATH", "LPATH",
    "LLVM*_FLAGS", "LLVM_OVERRIDE_PRODUCER", "MALLOC_CONF", "NVCC_CCBIN", "NV*_FLAGS", "NVVM*",
    "NV_NVVM_VERSION", "OCG_FLAGS", "PTXAS_FLAGS", "ROCM_PATH", "SOURCE_DATE_EPOCH",
    "TOP", "TZ", "USR_INCLUDE", "COLLECT_*", "GNUTARGET", "LDEMULATION", "LD_LIBRARY_PATH",
    "LD_RUN_PATH", "_STDBUF_[IOE]"};
/* clang-format on */

bool manifest_check_variables(struct arena *arena, struct bytes manifest, const char *public_names,
                              const char *name, struct error *error)
{
    struct manifest decoded;
    if (!record_decode(arena, &manifest_schema, manifest, &decoded, error))
        return false;
    struct texts allowed = text_split(arena, public_names, ", \t\r");
    LIST_EACH (dependency, &decoded.dependencies) {
        const char *variable = text_after(dependency->path, VALUE_VARIABLE);
        if (variable && !hash_is_zero(dependency->content) &&
            !text_matches_any(variable, compilers_own, COUNT_OF(compilers_own)) &&
            !text_matches_any(variable, allowed.items, allowed.count))
            return FAIL(error, STATUS_UNTRACKED,
                        "%s depends on the variable %s, whose value could be guessed from the "
                        "entry; if the value is no secret, add the name to KCACHE_PUBLIC_VARIABLES",
                        name, variable);
    }
    return true;
}
