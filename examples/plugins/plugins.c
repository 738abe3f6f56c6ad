/* Links one kernel with each plugin in turn. The kernel itself is compiled only once.
 * Usage: plugins apply.cu PLUGIN... */
#include "../check.h"

int main(int argc, char **argv)
{
    for (int plugin = 2; plugin < argc; plugin++) {
        kcache_request inputs[] = {{.size = sizeof *inputs, .path = argv[1]},
                                   {.size = sizeof *inputs, .path = argv[plugin]}};
        kcache_artifact *artifact;
        check(kcache_link(NULL, inputs, 2, NULL, &artifact, &error));

        float values[] = {1, 2, 3, 4};
        int count = 4;
        run(artifact, "apply", 4, values, sizeof values, &count);
        printf("%g %g %g %g\n", values[0], values[1], values[2], values[3]);
        kcache_artifact_free(artifact);
    }
}
