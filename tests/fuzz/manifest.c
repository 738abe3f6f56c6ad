/* Fuzzes the parsers of the files that people write: prewarm manifests and config files. */
#include "cli/prewarm/prewarm_file.h"

#include "lib/config/config_file.h"
#include "lib/config/settings.h"
#include "tests/fuzz/target.h"

void target_run(struct arena *arena, struct bytes input)
{
    struct combinations combinations;
    struct config_lines lines;
    struct settings settings = {0};
    struct error error;
    if (prewarm_file_read(arena, "m.yaml", input, &(struct texts){0}, &combinations, &error))
        LIST_EACH (combination, &combinations)
            REQUIRE(*combination->source && *combination->arch);
    else
        REQUIRE(text_after(error.text, "m.yaml:"));

    if (!config_parse(arena, "config", input, &lines, &error))
        return;
    LIST_EACH (line, &lines) {
        enum setting_name name;
        if (line->key && setting_find(arena, line->key, &name, &error))
            setting_set(&settings, arena, name, line->key, "/", line->value, &error);
    }
}
