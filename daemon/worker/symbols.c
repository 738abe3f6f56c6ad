#include "daemon/worker/symbols.h"

#include "daemon/worker/cubin.h"
#include "daemon/worker/ptx.h"

#include <dlfcn.h>
#include <stdlib.h>

const char *symbol_demangle(struct arena *arena, const char *name)
{
    /* Opened late, so that a toolchain that brings a newer libstdc++ has loaded its own first. */
    static char *(*demangle)(const char *, char *, size_t *, int *);
    if (!demangle) {
        void *library = dlopen("libstdc++.so.6", RTLD_NOW | RTLD_LOCAL);
        if (library)
            demangle = (__typeof__(demangle))dlsym(library, "__cxa_demangle");
    }

    /* Without the prefix, a kernel named "f" would come back as "float". */
    char *text = demangle && text_after(name, "_Z") ? demangle(name, NULL, NULL, NULL) : NULL;
    const char *result = arena_text(arena, text ? text : "");
    free(text);
    return result;
}

static int name_order(const void *a, const void *b)
{
    return strcmp(symbol_display_name(a), symbol_display_name(b));
}

static void symbols_finish(struct arena *arena, struct symbols *symbols)
{
    LIST_EACH (symbol, symbols)
        symbol->demangled = symbol_demangle(arena, symbol->name);
    if (symbols->count)
        qsort(symbols->items, symbols->count, sizeof *symbols->items, name_order);
}

void symbols_read(struct arena *arena, struct image *image)
{
    struct cubin cubin;
    if (cubin_read(arena, image->cubin, &cubin)) {
        image->kernels = cubin.kernels;
        image->variables = cubin.variables;
    } else if (image->ptx) {
        ptx_read_symbols(arena, image->ptx, &image->kernels, &image->variables);
    }
    symbols_finish(arena, &image->kernels);
    symbols_finish(arena, &image->variables);
}
