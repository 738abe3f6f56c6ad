/* The real NVRTC, loaded from real.so beside this library, with one function more. Under the name
 * libfile_probe.so, a compile also opens a file by a call that kcache does not serve. */
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

typedef size_t word;
typedef word function(word, word, word, word, word, word);

static void *real;
static int pries;

__attribute__((constructor)) static void real_load(void)
{
    Dl_info self;
    char path[PATH_MAX];
    dladdr(&real, &self);
    snprintf(path, sizeof path, "%.*s/real.so",
             (int)(strrchr(self.dli_fname, '/') - self.dli_fname), self.dli_fname);
    pries = strstr(self.dli_fname, "libfile_probe") != NULL;
    real = dlopen(path, RTLD_NOW);
}

#define FORWARD(name, first)                                                                       \
    __attribute__((visibility("default"))) function name;                                          \
    word name(word a, word b, word c, word d, word e, word f)                                      \
    {                                                                                              \
        (void)(first);                                                                             \
        return ((function *)dlsym(real, #name))(a, b, c, d, e, f);                                 \
    }
#define FORWARD_OUTPUT(name) FORWARD(name, 0) FORWARD(name##Size, 0)

FORWARD(nvrtcCompileProgram, pries &&close(open("/etc/passwd", O_RDONLY | O_CLOEXEC)))
FORWARD(nvrtcVersion, 0)
FORWARD(nvrtcGetNumSupportedArchs, 0)
FORWARD(nvrtcGetSupportedArchs, 0)
FORWARD(nvrtcGetErrorString, 0)
FORWARD(nvrtcCreateProgram, 0)
FORWARD(nvrtcDestroyProgram, 0)
FORWARD(nvrtcAddNameExpression, 0)
FORWARD(nvrtcGetLoweredName, 0)
FORWARD_OUTPUT(nvrtcGetProgramLog)
FORWARD_OUTPUT(nvrtcGetPTX)
FORWARD_OUTPUT(nvrtcGetCUBIN)
FORWARD_OUTPUT(nvrtcGetLTOIR)

/* As a later release might have. Its answer shows whether the real program was compiled. */
__attribute__((visibility("default"))) function nvrtcGetFutureSize;
word nvrtcGetFutureSize(word a, word b, word c, word d, word e, word f)
{
    return ((function *)dlsym(real, "nvrtcGetPTXSize"))(a, b, c, d, e, f);
}
