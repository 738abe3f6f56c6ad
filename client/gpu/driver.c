#include "client/gpu/driver.h"

#include "client/transport/lock.h"
#include "lib/base/text.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>

#define DRIVER_NAME "libcuda.so.1"

static struct driver functions;
static bool opened, started;

static const struct {
    const char *symbol;
    size_t offset;
} imports[] = {
#define X(member, symbol, ...) {#symbol, offsetof(struct driver, member)},
    DRIVER_FUNCTIONS(X)
#undef X
};

/* dlopen and dlsym are called outside the library's lock. A fork handler takes that lock too, and
 * could otherwise deadlock with the dynamic loader. */
static bool driver_open(int flags, struct error *error)
{
    if (__atomic_load_n(&opened, __ATOMIC_ACQUIRE))
        return true;
    void *handle = dlopen(DRIVER_NAME, RTLD_NOW | RTLD_LOCAL | flags);
    if (!handle) {
        const char *cause = dlerror();
        return FAIL(error, STATUS_DRIVER,
                    "there is no CUDA driver (%s): install NVIDIA's driver, or give this container "
                    "a GPU. Compiling needs neither",
                    cause ? cause : DRIVER_NAME);
    }

    struct driver found;
    for (size_t i = 0; i < COUNT_OF(imports); i++) {
        void *function = dlsym(handle, imports[i].symbol);
        if (!function) {
            dlclose(handle);
            return FAIL(error, STATUS_DRIVER,
                        "the CUDA driver has no %s: upgrade it to release 525 or later for CUDA "
                        "12, or 580 for CUDA 13",
                        imports[i].symbol);
        }
        memcpy((char *)&found + imports[i].offset, &function, sizeof function);
    }
    global_lock();
    if (!opened)
        functions = found;
    __atomic_store_n(&opened, true, __ATOMIC_RELEASE);
    global_unlock();
    return true;
}

bool driver_check(const struct driver *driver, int result, struct error *error, const char *format,
                  ...)
{
    if (result == CU_SUCCESS)
        return true;
    char action[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(action, sizeof action, format, arguments);
    va_end(arguments);

    const char *name = NULL;
    const char *text = NULL;
    driver->error_name(result, &name);
    driver->error_text(result, &text);
    return FAIL(error, STATUS_DRIVER, "cannot %s: %s (%s, %d)", action, text ? text : "it failed",
                name ? name : "CUresult", result);
}

const struct driver *driver_start(struct error *error)
{
    if (__atomic_load_n(&started, __ATOMIC_ACQUIRE))
        return &functions;
    if (!driver_open(0, error))
        return NULL;

    int result = functions.init(0);
    if (result == CU_ERROR_NO_DEVICE)
        error_set(error, STATUS_DRIVER,
                  "the CUDA driver finds no GPU: check nvidia-smi and CUDA_VISIBLE_DEVICES");
    else if (result == CU_ERROR_STUB_LIBRARY)
        error_set(error, STATUS_DRIVER,
                  DRIVER_NAME " is the toolkit's stub, not a driver: take its folder out of "
                              "LD_LIBRARY_PATH");
    else if (driver_check(&functions, result, error, "start the CUDA driver"))
        __atomic_store_n(&started, true, __ATOMIC_RELEASE);
    return result == CU_SUCCESS ? &functions : NULL;
}

const struct driver *driver_if_started(void)
{
    struct error ignored;
    int count;
    bool running =
        driver_open(RTLD_NOLOAD, &ignored) && functions.device_count(&count) == CU_SUCCESS;
    return running ? &functions : NULL;
}

bool driver_context(const struct driver *driver, uint64_t *id, struct error *error)
{
    int result = driver->context_id(NULL, id);
    if (result == CU_ERROR_INVALID_CONTEXT) {
        cu_context primary;
        result = driver->primary_retain(&primary, 0);
        if (result == CU_SUCCESS)
            result = driver->context_set(primary);
        if (result == CU_SUCCESS)
            result = driver->context_id(NULL, id);
    }
    return result == CU_SUCCESS || driver_check(driver, result, error, "get a CUDA context");
}

bool driver_capability(const struct driver *driver, int device, unsigned *capability,
                       struct error *error)
{
    int major = 0;
    int minor = 0;
    int result = driver->device_attribute(&major, CU_DEVICE_MAJOR, device);
    if (result == CU_SUCCESS)
        result = driver->device_attribute(&minor, CU_DEVICE_MINOR, device);
    *capability = (unsigned)(10 * major + minor);
    return driver_check(driver, result, error, "ask GPU %d for its architecture", device);
}

cu_context driver_primary_retain(const struct driver *driver, const struct context_facts *context)
{
    unsigned flags;
    int active = 0;
    cu_context primary;
    uint64_t id;
    if (driver->primary_state(context->device, &flags, &active) != CU_SUCCESS || !active ||
        driver->primary_retain(&primary, context->device) != CU_SUCCESS)
        return NULL;
    if (driver->context_id(primary, &id) == CU_SUCCESS && id == context->id)
        return primary;
    driver->primary_release(context->device);
    return NULL;
}

bool driver_context_facts(const struct driver *driver, uint64_t id, struct context_facts *facts,
                          struct error *error)
{
    static _Thread_local struct context_facts last;
    if (last.capability && last.id == id) {
        *facts = last;
        return true;
    }
    *facts = (struct context_facts){id};
    if (!driver_check(driver, driver->context_device(&facts->device), error,
                      "find the context's GPU") ||
        !driver_capability(driver, facts->device, &facts->capability, error))
        return false;
    facts->is_primary = driver_primary_retain(driver, facts);
    if (facts->is_primary)
        driver->primary_release(facts->device);
    last = *facts;
    return true;
}
