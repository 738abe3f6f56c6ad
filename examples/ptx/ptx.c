/* Caches PTX from another compiler under a versioned label. The PTX is generated only on a miss.
 * Usage: ptx square.ptx */
#include "../check.h"

/* Change the label whenever the generator or its input changes. */
#define LABEL "square-v1"

int main(int argc, char **argv)
{
    kcache_artifact *artifact;
    if (kcache_fetch(NULL, LABEL, NULL, &artifact, NULL) == KCACHE_OK) {
        puts("fetched " LABEL);
    } else {
        /* The slow generator would run here. Its PTX can also be given as .source. */
        kcache_request request = {.size = sizeof request, .path = argv[argc - 1], .label = LABEL};
        check(kcache_compile(NULL, &request, &artifact, &error));
        puts("assembled " LABEL);
    }

    int values[] = {1, 2, 3, 4};
    run(artifact, kcache_artifact_kernel(artifact, 0), 4, values, sizeof values, NULL);
    printf("%d %d %d %d\n", values[0], values[1], values[2], values[3]);
    kcache_artifact_free(artifact);
}
