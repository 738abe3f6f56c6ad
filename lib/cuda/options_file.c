#include "lib/cuda/options_file.h"

#include "lib/base/buffer.h"
#include "lib/base/file.h"
#include "lib/base/size.h"

struct texts option_words_split(struct arena *arena, const char *text, const char *quotes)
{
    struct texts words = {0};
    while (*(text += strspn(text, " \t\r\n"))) {
        struct buffer word = {0};
        for (const char *open = NULL; *text && (open || !strchr(" \t\r\n", *text)); text++) {
            if (open ? *text == *open : strchr(quotes, *text) != NULL) {
                open = open ? NULL : text;
                continue;
            }
            text += *text == '\\' && text[1] && (!open || *open == '"');
            buffer_append(&word, text, 1);
        }
        LIST_PUSH(arena, &words, buffer_finish_text(&word, arena));
    }
    return words;
}

bool options_file_read(struct arena *arena, const char *path, struct texts *words,
                       struct error *error)
{
    struct stat status;
    struct loaded_file file;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return FAIL(error, STATUS_INVALID, "the options file %s is not a regular file", path);
    if (!file_load(arena, path, MIB, NULL, &file, error) ||
        !text_encoding_check(file.content, path, error))
        return false;
    *words = option_words_split(arena, text_skip_bom((const char *)file.content.data), "\"");
    return true;
}
