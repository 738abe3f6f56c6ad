/* Wraps fopen and fclose, which the driver calls for the files in its cache folder. Any other call
 * pays only for a look at its mode and at the end of its path. */
#include "hook/driver/cache.h"
#include "hook/nvrtc/library.h"

#include <errno.h>
#include <link.h>
#include <stdlib.h>

static _Thread_local struct writing {
    FILE *stream;
    char *path;
    const char *driver;
} writing;

struct caller {
    uintptr_t address;
    const char *library;
};

static int caller_match(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    struct caller *caller = context;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD &&
            caller->address - object->dlpi_addr - segment->p_vaddr < segment->p_memsz)
            caller->library = object->dlpi_name;
    }
    return caller->library != NULL;
}

/* Returns the driver's path if the code is the driver's, or else NULL. dladdr is not used, because
 * it waits for the constructors of other threads, which may be waiting for the driver. */
static const char *driver_at(const void *code)
{
    struct caller caller = {(uintptr_t)code};
    dl_iterate_phdr(caller_match, &caller);
    return caller.library && text_after(text_base_name(caller.library), "libcuda.so")
               ? caller.library
               : NULL;
}

EXPORTED FILE *hook_fopen(const char *path, const char *mode) __asm__("fopen");
FILE *hook_fopen(const char *path, const char *mode)
{
    static void *next;
    FILE *(*libc_fopen)(const char *, const char *) = libc_function(&next, "fopen");
    bool reads = text_equal(mode, "rb");
    const char *driver = (reads || text_equal(mode, "wb")) && path && driver_path_matches(path)
                             ? driver_at(__builtin_return_address(0))
                             : NULL;
    FILE *stream = driver && reads ? driver_file_serve(driver, path) : NULL;
    if (!stream)
        stream = libc_fopen(path, mode);
    if (driver && !reads && stream && !writing.stream)
        writing = (struct writing){stream, strdup(path), driver};
    return stream;
}

EXPORTED int hook_fclose(FILE *stream) __asm__("fclose");
int hook_fclose(FILE *stream)
{
    static void *next;
    int (*libc_fclose)(FILE *) = libc_function(&next, "fclose");
    if (stream != writing.stream)
        return libc_fclose(stream);

    struct writing written = writing;
    writing.stream = NULL;
    int result = libc_fclose(stream);
    int saved = errno;
    if (result == 0 && written.path)
        driver_file_store(written.driver, written.path);
    free(written.path);
    errno = saved;
    return result;
}
