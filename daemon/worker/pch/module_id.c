#include "daemon/worker/pch/module_id.h"

#include <stdlib.h>

#define HASH_DIGITS 8
#define DIGITS "0123456789"
#define ID_START "_00000000_"

static bool starts_with_hash(const char *text)
{
    return strspn(text, DIGITS "abcdef") == HASH_DIGITS && text[HASH_DIGITS] == '_';
}

/* Returns the tail of the id at the start of `text`, or NULL if the id is malformed. */
static const char *tail_find(const char *text)
{
    if (!text_after(text, ID_START))
        return NULL;
    char *name;
    size_t length = strtoul(text + strlen(ID_START), &name, 10);
    return *name++ == '_' && strnlen(name, length) == length && name[length] == '_'
               ? name + length + 1
               : NULL;
}

/* Parses `id->text`, and sets the other members. Returns false if the text is malformed. */
static bool module_id_parse(struct module_id *id)
{
    const char *tail = tail_find(id->text);
    if (!tail)
        return false;
    id->tail = (size_t)(tail - id->text);
    id->from_symbol = strlen(tail) <= HASH_DIGITS;
    return id->from_symbol || starts_with_hash(tail);
}

bool module_id_read(const char *ptx, struct module_id *id)
{
    static const char namespace[] = "_GLOBAL__N_";
    for (const char *next = ptx; (next = strstr(next, "_ZN"));) {
        char *name;
        size_t length = strtoul(next + strlen("_ZN"), &name, 10);
        next = name;
        if (length >= sizeof id->text || length <= strlen(namespace) ||
            strnlen(name, length) < length || !text_after(name, namespace) ||
            !text_after(name + length, "12kcache_probe"))
            continue;
        *id = (struct module_id){""};
        memcpy(id->text, name + strlen(namespace), length - strlen(namespace));
        return module_id_parse(id);
    }
    return false;
}

bool module_id_is_kept(const struct module_id *id, const char *ptx)
{
    /* A short tail could be the start of another symbol, so a match would prove nothing. */
    bool is_distinct = strlen(id->text + id->tail) == HASH_DIGITS;
    const char *end = strchr(ptx, '\0');
    while ((ptx = memmem(ptx, (size_t)(end - ptx), ID_START, strlen(ID_START)))) {
        const char *tail = tail_find(ptx);
        if (!is_distinct || !tail || !text_after(tail, id->text + id->tail))
            return false;
        ptx = tail;
    }
    return true;
}
