#include <kcache.h>
#include <stdio.h>
#include <string.h>

static int generate(kcache_outputs *outputs, void *context)
{
    const char *ptx = context; /* A real compiler would run here. */
    kcache_outputs_add(outputs, "ptx", ptx, strlen(ptx));
    return 0;
}

int main(void)
{
    const char *ir = "y = x * x";
    kcache_job job = {.size = sizeof job,
                      .tool = "tiny",
                      .version = "1.0",
                      .name = "square",
                      .input = ir,
                      .input_size = strlen(ir),
                      .make = generate,
                      .context = ".version 8.0"};
    kcache_artifact *artifact;
    if (kcache_memoize(NULL, &job, &artifact, NULL) != KCACHE_OK)
        return 1;
    puts(kcache_artifact_output(artifact, "ptx", NULL));
    kcache_artifact_free(artifact);
}
