/* An application that ships a bundle in place of its kernels' sources.
 *
 * Usage: consumer BUNDLE [ARCH] */
#include <kcache.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    if (argc < 2)
        return 2;
    /* The flag makes kcache ignore any label of the same name in the user's own store. */
    kcache_client_options options = {
        .size = sizeof options, .seeds = argv[1], .flags = KCACHE_CLIENT_LABELS_FROM_SEEDS};
    kcache_client *client = NULL;
    kcache_artifact *artifact = NULL;
    kcache_error *error;

    /* Without ARCH, argv[2] is NULL, which means the GPU's architecture. A real application would
     * call kcache_module_load next. */
    int failed = kcache_client_new(&options, &client, &error) ||
                 kcache_fetch(client, "fill", argv[2], &artifact, &error);
    if (failed)
        fprintf(stderr, "%s\n", kcache_error_message(error));
    else
        printf("%s for %s\n", kcache_artifact_key(artifact), kcache_artifact_arch(artifact));

    kcache_error_free(error);
    kcache_artifact_free(artifact);
    kcache_client_free(client);
    return failed;
}
