/* Translates nvcc's flags into NVRTC's options, as part of the rewrite of a request. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/error.h"

/* The architectures from -arch, -code and -gencode, as the user spelled them. */
struct named_archs {
    struct texts first; /* One for each flag. */
    struct texts more;  /* The other GPUs in a flag's list. They count only when asked for. */
};

struct translation {
    struct texts options;
    struct named_archs archs;

    /* The dropped flags, by whether they are known to leave device code as it is. */
    struct texts harmless, uncertain;
    struct texts ignored_by_release_1; /* With `as_release_1`: the host's preprocessor options. */
    struct texts files;                /* The options files that were read. */
    struct texts unsplit;              /* The definitions that nvcc would split at a comma. */
    /* These flags matter only to a link. They are in `harmless`, but not in `harmless_to_link`. */
    struct texts library_folders, libraries, for_nvlink;
    struct texts harmless_to_link;
};

/* NVRTC's own options are normalized to one spelling, so that "-I x" and "-Ix" make the same
 * request. Unknown options pass through, for NVRTC to accept or reject. `as_release_1` leaves out
 * the options that release 1 did not derive, so that its entries can be found. Fails only if an
 * options file cannot be read. */
bool nvcc_translate(struct arena *arena, const struct texts *arguments, bool as_release_1,
                    struct translation *result, struct error *error);

/* Returns the architectures that the flags name. */
struct named_archs nvcc_archs(struct arena *arena, const struct texts *arguments);

/* Returns a line for each kind of dropped flag. */
const char *translation_notes(struct arena *arena, const struct translation *translation);
