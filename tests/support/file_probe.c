/* A stand-in for an NVRTC release that kcache does not know. It forwards to the real NVRTC, which
 * it loads from real.so in its own folder, and it exports one extra function. If this library is
 * named libfile_probe.so, each compile also opens a file by a call that kcache does not serve. */
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

typedef size_t word;
typedef word function(word, word, word, word, word, word);

static void *nvrtc_library;
static int opens_file;

__attribute__((constructor)) static void nvrtc_library_load(void)
{
    Dl_info self;
    char path[PATH_MAX];
    dladdr(&nvrtc_library, &self);
    snprintf(path, sizeof path, "%.*s/real.so",
             (int)(strrchr(self.dli_fname, '/') - self.dli_fname), self.dli_fname);
    opens_file = strstr(self.dli_fname, "libfile_probe") != NULL;
    nvrtc_library = dlopen(path, RTLD_NOW);
}

#define FORWARD(name, first)                                                                       \
    __attribute__((visibility("default"))) function name;                                          \
    word name(word a, word b, word c, word d, word e, word f)                                      \
    {                                                                                              \
        (void)(first);                                                                             \
        return ((function *)dlsym(nvrtc_library, #name))(a, b, c, d, e, f);                        \
    }
#define FORWARD_OUTPUT(name) FORWARD(name, 0) FORWARD(name##Size, 0)

FORWARD(nvrtcCompileProgram, opens_file &&close(open("/etc/passwd", O_RDONLY | O_CLOEXEC)))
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

/* Stands for a function that a later release might add. Its answer shows whether NVRTC really
 * compiled the program. */
__attribute__((visibility("default"))) function nvrtcGetFutureSize;
word nvrtcGetFutureSize(word a, word b, word c, word d, word e, word f)
{
    return ((function *)dlsym(nvrtc_library, "nvrtcGetPTXSize"))(a, b, c, d, e, f);
}
