/* The options of nvcc, ptxas and the host's compilers, and what each one means for caching. */
#pragma once

#include "lib/cuda/option_table.h"

enum tool_role {
    ROLE_UNKNOWN,
    ROLE_PLAIN,      /* It only needs to be part of the key. */
    ROLE_NEUTRAL,    /* It changes only how fast the tool runs. */
    ROLE_OTHER_MODE, /* The tool makes no code: it preprocesses or prints, for example. */
    ROLE_UNCACHED,   /* It makes files or messages that a hit could not repeat. */

    /* What the tool makes. */
    ROLE_CUBIN,
    ROLE_PTX,
    ROLE_FATBIN,
    ROLE_OBJECT,
    ROLE_RELOCATABLE_OBJECT,
    ROLE_OPTIX_IR,
    ROLE_LINKED_OBJECT,

    /* The word, or the option's value, is a path that the tool reads. */
    ROLE_SOURCE,
    ROLE_LINK_INPUT,
    ROLE_INCLUDE_FOLDER,
    ROLE_INCLUDE_FILE,
    ROLE_LIBRARY_FOLDER,
    ROLE_HOST_COMPILER,

    ROLE_LANGUAGE,
    ROLE_OUTPUT,
    ROLE_OUTPUT_FOLDER,
    ROLE_USES_OUTPUT_NAME,
    ROLE_MAKE_DEPFILE,
    ROLE_DEPFILE,
    ROLE_DEPFILE_TARGET,
    ROLE_DEPFILE_STYLE,
    ROLE_LINK_DEPFILE,
    ROLE_OPTIONS_FILE,
    ROLE_ARCH,
    ROLE_CODE,
    ROLE_RELOCATABLE,
    ROLE_DEBUG,
    ROLE_LINE_INFO,
    ROLE_FORWARD, /* nvcc gives the options that it does not know to the host compiler. */
};

/* Returns true if the option says where the tool writes. */
static inline bool role_names_output(enum tool_role role)
{
    return role == ROLE_OUTPUT || role == ROLE_OUTPUT_FOLDER || role == ROLE_DEPFILE ||
           role == ROLE_LINK_DEPFILE;
}

/* Tables for option_match. */
extern const struct option_row nvcc_option_table[], ptxas_option_table[];

/* As option_match, for gcc and clang. They have too many options to list, and the trace shows what
 * any other option reads and writes. So an option that is not listed is plain. */
struct option_use host_option_match(const struct texts *arguments, size_t index);
