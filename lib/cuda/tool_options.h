/* The options of nvcc and ptxas, and what each one means for caching. */
#pragma once

#include "lib/cuda/option_table.h"

enum tool_role {
    ROLE_UNKNOWN,
    ROLE_PLAIN,      /* It only needs to be part of the key. */
    ROLE_OTHER_MODE, /* The tool compiles no single source: it links, preprocesses or prints. */
    ROLE_UNCACHED,   /* It makes files or messages that a hit could not repeat. */

    /* What nvcc makes. */
    ROLE_CUBIN,
    ROLE_PTX,
    ROLE_FATBIN,
    ROLE_OBJECT,
    ROLE_RELOCATABLE_OBJECT,

    ROLE_OUTPUT,
    ROLE_OUTPUT_FOLDER,
    ROLE_USES_OUTPUT_NAME,
    ROLE_MAKE_DEPFILE,
    ROLE_DEPFILE,
    ROLE_DEPFILE_TARGET,
    ROLE_OPTIONS_FILE,
    ROLE_ARCH,
    ROLE_CODE,
    ROLE_RELOCATABLE,
    ROLE_DEBUG,
    ROLE_LINE_INFO,
    ROLE_FORWARD, /* nvcc gives the options that it does not know to the host compiler. */
};

/* Tables for option_match. */
extern const struct option_row nvcc_option_table[], ptxas_option_table[];

/* Returns true if a word that is not in nvcc's table looks like an option of the host compiler. */
bool option_is_for_host_compiler(const char *word);
