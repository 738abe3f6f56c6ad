#include "lib/config/misspelling.h"

#include "lib/base/spelling.h"

#include <ctype.h>
#include <strings.h>

#define PREFIX_LETTERS "kcache"
/* A name of this many letters is still known with two mistakes, or without its first word. */
#define LONG_NAME 8

/* Returns the name in lower case, without anything that parts its words. */
static const char *letters_of(struct arena *arena, const char *name)
{
    char *letters = arena_new(arena, strlen(name) + 1, 1);
    for (size_t size = 0; letters && *name; name++)
        if (isalnum((unsigned char)*name))
            letters[size++] = (char)tolower((unsigned char)*name);
    return letters ? letters : "";
}

const char *key_misspells(struct arena *arena, const char *key, const struct texts *keys)
{
    const char *letters = letters_of(arena, key);
    letters += text_after(letters, PREFIX_LETTERS) ? strlen(PREFIX_LETTERS) : 0;
    LIST_EACH (each, keys) {
        const char *own = letters_of(arena, *each);
        if (spelling_distance(letters, own) <= (strlen(own) < LONG_NAME ? 1U : 2U) ||
            (strlen(letters) >= LONG_NAME && text_ends_with(own, letters)))
            return *each;
    }
    return NULL;
}

/* Other programs have names that are near kcache's, such as CCACHE_READONLY. So a variable with a
 * mistake in its prefix counts only if the rest is exactly a setting's name. */
const char *variable_misspells(struct arena *arena, const char *variable, const struct texts *keys)
{
    if (strncasecmp(variable, PREFIX_LETTERS, strlen(PREFIX_LETTERS)) == 0)
        return key_misspells(arena, variable, keys);
    const char *rest = strchrnul(variable, '_');
    const char *prefix = arena_format(arena, "%.*s", (int)(rest - variable), variable);
    LIST_EACH (each, keys)
        if (*rest && strcasecmp(rest + 1, *each) == 0 &&
            spelling_distance(prefix, PREFIX_LETTERS) <= 2)
            return *each;
    return NULL;
}
