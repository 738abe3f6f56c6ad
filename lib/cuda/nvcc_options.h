/* Translates nvcc's flags into NVRTC's options, as part of the rewrite of a request. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/error.h"

struct translation {
    struct texts options;
    struct texts archs; /* The architectures from -arch and -gencode, as the user spelled them. */
    const char *code;   /* The architecture from -code, or NULL. */

    /* The dropped flags, by whether they are known to leave device code as it is. */
    struct texts harmless, uncertain;
    struct texts ignored_by_release_1; /* With `as_release_1`: the host's preprocessor options. */
    struct texts files;                /* The options files that were read. */
    /* These flags matter only to a link. They are in `harmless` too. */
    struct texts library_folders, libraries, for_nvlink;
};

/* NVRTC's own options are normalized to one spelling, so that "-I x" and "-Ix" make the same
 * request. Unknown options pass through, for NVRTC to accept or reject. `as_release_1` leaves out
 * the options that release 1 did not derive, so that its entries can be found. Fails only if an
 * options file cannot be read. */
bool nvcc_translate(struct arena *arena, const struct texts *arguments, bool as_release_1,
                    struct translation *result, struct error *error);

/* Returns the architectures that the flags name. */
struct texts nvcc_archs(struct arena *arena, const struct texts *arguments);

/* Returns a line for each kind of dropped flag. */
const char *translation_notes(struct arena *arena, const struct translation *translation);
