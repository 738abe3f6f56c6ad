#include <kcache.h>
#include <stdio.h>

static const char source[] = "#include <stdio.h>\n"
                             "__global__ void hello(int n) { printf(\"%d\\n\", n * n); }";

int cuCtxSynchronize(void); /* From cuda.h. */

int main(void)
{
    kcache_request request = {.size = sizeof request, .source = source};
    kcache_launch_options shape = {.size = sizeof shape, .grid = {1}, .block = {1}};
    kcache_artifact *artifact = NULL;
    kcache_module *module = NULL;
    kcache_kernel *kernel;
    kcache_error *error;
    int n = 7;

    int failed = kcache_compile(NULL, &request, &artifact, &error) ||
                 kcache_module_load(artifact, &module, &error) ||
                 kcache_module_kernel(module, "hello", &kernel, &error) ||
                 kcache_launch(kernel, &shape, (void *[]){&n}, &error);
    if (failed)
        fprintf(stderr, "%s\n", kcache_error_message(error));
    else
        cuCtxSynchronize(); /* Prints 49. */

    kcache_error_free(error);
    kcache_module_free(module);
    kcache_artifact_free(artifact);
    return failed;
}
