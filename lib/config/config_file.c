#include "lib/config/config_file.h"

#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/quantity.h"
#include "lib/base/size.h"

#include <errno.h>
#include <stdlib.h>

const char *config_path(struct arena *arena)
{
    const char *named = secure_getenv(CONFIG_VARIABLE);
    if (!text_is_empty(named))
        return path_expand(arena, named);
    const char *folder = path_of_user(arena, "XDG_CONFIG_HOME", ".config");
    return folder ? arena_format(arena, "%s/kcache/config", folder) : "";
}

/* Returns the text between the quotes if the whole value is quoted, and otherwise the text up to
 * any comment. A value that only starts with a quoted part is a shell command, and keeps its
 * quotes. */
static const char *value_read(struct arena *arena, const char *text)
{
    text += strspn(text, " \t");
    const char *close = *text == '"' || *text == '\'' ? strchr(text + 1, *text) : NULL;
    if (close && strchr("#;", close[1 + strspn(close + 1, " \t")]))
        return arena_format(arena, "%.*s", (int)(close - text - 1), text + 1);

    const char *end = text;
    while (*end && !(strchr("#;", *end) && strchr(" \t", end[-1])))
        end++;
    return text_trim(arena, arena_format(arena, "%.*s", (int)(end - text), text));
}

static bool line_parse(struct arena *arena, struct config_line *line)
{
    const char *text = line->text + strspn(line->text, " \t");
    if (strchr("#;[", *text)) /* A [section] line is accepted and ignored. */
        return true;
    size_t length = strcspn(text, "=");
    if (!length || !text[length])
        return false;
    line->key = text_trim(arena, arena_format(arena, "%.*s", (int)length, text));
    line->value = value_read(arena, text + length + 1);
    return true;
}

bool config_parse(struct arena *arena, const char *path, struct bytes content,
                  struct config_lines *lines, struct error *error)
{
    *lines = (struct config_lines){0};
    if (!text_encoding_check(content, path, error))
        return false;
    const char *text = (const char *)arena_copy(arena, bytes_skip_bom(content)).data;
    while (*text && !arena->failed) {
        size_t length = strcspn(text, "\r\n");
        struct config_line line = {arena_format(arena, "%.*s", (int)length, text)};
        /* The error does not quote the line, which may hold a secret. */
        if (!line_parse(arena, &line))
            return FAIL(error, STATUS_INVALID, "line %zu of %s is not of the form key = value",
                        lines->count + 1, path);
        LIST_PUSH(arena, lines, line);
        text += length;
        text += text_after(text, "\r\n") ? 2 : *text != '\0';
    }
    return !arena->failed || FAIL_MEMORY(error);
}

bool config_read(struct arena *arena, const char *path, struct config_lines *lines,
                 struct error *error)
{
    struct loaded_file file;
    *lines = (struct config_lines){0};
    if (file_load(arena, path, MIB, NULL, &file, error))
        return config_parse(arena, path, file.content, lines, error);

    /* A file that stat cannot reach counts as missing. For example, after su, HOME may be a folder
     * that this user cannot enter. */
    struct stat status;
    return error->status != STATUS_MEMORY && stat(path, &status) != 0;
}
