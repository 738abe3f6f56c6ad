#include "binary/symbols.h"

#include "binary/ptx.h"
#include "proto/signature.h"

#include <dlfcn.h>
#include <stdlib.h>

const char *symbol_demangle(struct arena *arena, const char *name)
{
    /* libstdc++ is opened on first use, so that a toolchain that brings a newer libstdc++ has
     * loaded its own copy first. */
    static char *(*demangle)(const char *, char *, size_t *, int *);
    if (!demangle) {
        void *library = dlopen("libstdc++.so.6", RTLD_NOW | RTLD_LOCAL);
        if (library)
            demangle = (__typeof__(demangle))dlsym(library, "__cxa_demangle");
    }

    /* Without the check for "_Z", a kernel named "f" would be demangled as "float". */
    char *text = demangle && text_after(name, "_Z") ? demangle(name, NULL, NULL, NULL) : NULL;
    const char *result = arena_text(arena, text ? text : "");
    free(text);
    return result;
}

static int symbol_compare(const void *a, const void *b)
{
    return strcmp(symbol_display_name(a), symbol_display_name(b));
}

static void symbols_finish(struct arena *arena, struct symbols *symbols)
{
    LIST_EACH (symbol, symbols)
        symbol->demangled = symbol_demangle(arena, symbol->name);
    if (symbols->count)
        qsort(symbols->items, symbols->count, sizeof *symbols->items, symbol_compare);
}

/* A cubin does not record parameter types. A mangled C++ name gives the types, and PTX at least
 * distinguishes floats from integers. */
static void types_fill(struct arena *arena, struct symbols *kernels, const struct symbols *from_ptx)
{
    LIST_EACH (kernel, kernels) {
        const struct symbol *other =
            from_ptx->count
                ? bsearch(kernel, from_ptx->items, from_ptx->count, sizeof *kernel, symbol_compare)
                : NULL;
        bool agrees = other && other->types && other->parameters.count == kernel->parameters.count;
        kernel->types = signature_types(arena, kernel, agrees ? other->types : NULL);
    }
}

void symbols_fill(struct arena *arena, struct image *image, const struct cubin *cubin)
{
    struct image from_ptx = {0};
    if (image->ptx)
        ptx_read_symbols(arena, image->ptx, &from_ptx.kernels, &from_ptx.variables);
    symbols_finish(arena, &from_ptx.kernels);

    image->kernels = cubin ? cubin->kernels : from_ptx.kernels;
    image->variables = cubin ? cubin->variables : from_ptx.variables;
    if (cubin)
        symbols_finish(arena, &image->kernels);
    types_fill(arena, &image->kernels, &from_ptx.kernels);
    symbols_finish(arena, &image->variables);
}

void symbols_read(struct arena *arena, struct image *image)
{
    struct cubin cubin;
    symbols_fill(arena, image, cubin_read(arena, image->cubin, &cubin) ? &cubin : NULL);
}
