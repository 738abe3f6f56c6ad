/* Launches a kernel from a library that nvcc built. The kernel needs no host wrapper.
 * Usage: library example.so */
#include "../check.h"

int main(int argc, char **argv)
{
    kcache_artifact *artifact;
    kcache_request request = {.size = sizeof request, .path = argv[argc - 1]};
    check(kcache_import(NULL, &request, &artifact, &error));

    int values[] = {1, 2, 3, 0};
    run(artifact, "example_kernel", 1, values, sizeof values, NULL);
    printf("%d %d %d %d\n", values[0], values[1], values[2], values[3]);
    kcache_artifact_free(artifact);
}
