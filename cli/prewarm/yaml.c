#include "cli/prewarm/yaml.h"

#include "lib/base/buffer.h"
#include "lib/base/file.h"
#include "lib/cuda/source_text.h"

#include <stdlib.h>
#include <yaml.h>

#define MAX_DEPTH 16
#define MAX_ANCHORS 4096
#define MAX_KEYS 4096
#define SURROGATE_ESCAPE_BYTES (sizeof "\\ud800" - 1)

struct reader {
    struct arena *arena;
    const char *path;
    struct bytes content;
    yaml_parser_t parser;
    yaml_event_t event;
    struct nodes anchors; /* The anchored nodes. Each node's `key` is its anchor's name. */
    struct error *error;
};

#define REFUSE(reader, line, format, ...)                                                          \
    FAIL((reader)->error, STATUS_INVALID, "%s:%zu: " format, (reader)->path, (size_t)(line),       \
         __VA_ARGS__)

static bool syntax_refuse(struct reader *reader)
{
    const yaml_parser_t *parser = &reader->parser;
    bool undecodable = parser->error == YAML_READER_ERROR;
    size_t line = undecodable ? 1 : parser->problem_mark.line + 1;
    for (size_t i = 0; undecodable && i < parser->problem_offset && i < reader->content.size; i++)
        line += reader->content.data[i] == '\n';

    const char *advice =
        "check the indentation and the brackets, and quote text that holds any of { } [ ] , : #";
    if (undecodable)
        advice = "save the file as UTF-8";
    else if (parser->buffer.pointer && *parser->buffer.pointer == '\t')
        advice = "indent with spaces, not tabs";
    const char *context = "";
    if (parser->context && !undecodable && parser->context_mark.line + 1 != line)
        context = arena_format(reader->arena, " %s from line %zu", parser->context,
                               parser->context_mark.line + 1);
    return REFUSE(reader, line, "%s%s; %s", parser->problem ? parser->problem : "out of memory",
                  context, advice);
}

static bool event_next(struct reader *reader)
{
    yaml_event_delete(&reader->event);
    return yaml_parser_parse(&reader->parser, &reader->event) || syntax_refuse(reader);
}

static struct node *member_find(const struct nodes *members, const char *key)
{
    for (size_t i = members->count; i-- > 0;)
        if (text_equal(members->items[i].key, key))
            return &members->items[i];
    return NULL;
}

static bool node_read(struct reader *reader, unsigned depth, struct node *node);

static bool member_add(struct reader *reader, struct node *map, struct node member)
{
    if (map->items.count == MAX_KEYS)
        return REFUSE(reader, member.line, "a map may have at most %d keys", MAX_KEYS);
    LIST_PUSH(reader->arena, &map->items, member);
    return true;
}

/* Applies the merge key "<<". A map's own keys outrank merged keys, and earlier merges outrank
 * later merges. */
static bool merge_apply(struct reader *reader, struct node *map, struct node *merge)
{
    struct nodes sources = merge->kind == NODE_LIST ? merge->items : (struct nodes){merge, 1, 0};
    LIST_EACH (source, &sources) {
        if (source->kind != NODE_MAP)
            return REFUSE(reader, merge->line, "%s takes a map, or a list of them", "<<");
        LIST_EACH (member, &source->items)
            if (!member_find(&map->items, member->key) && !member_add(reader, map, *member))
                return false;
    }
    return true;
}

static bool map_read(struct reader *reader, unsigned depth, struct node *map)
{
    struct node merge = {NODE_LIST};
    while (event_next(reader)) {
        struct node key;
        struct node value;
        if (reader->event.type == YAML_MAPPING_END_EVENT)
            return merge_apply(reader, map, &merge);
        if (!node_read(reader, depth, &key) || !event_next(reader) ||
            !node_read(reader, depth, &value))
            return false;
        if (key.kind != NODE_TEXT)
            return REFUSE(reader, key.line, "a key must be %s", "a plain word");
        const struct node *earlier = member_find(&map->items, key.text);
        if (earlier)
            return REFUSE(reader, key.line, "'%s' is given again after line %zu; keep one",
                          key.text, earlier->line);
        value.key = key.text;
        value.line = key.line;
        if (text_equal(key.text, "<<"))
            merge = value;
        else if (!member_add(reader, map, value))
            return false;
    }
    return false;
}

static bool list_read(struct reader *reader, unsigned depth, struct node *list)
{
    while (event_next(reader)) {
        struct node item;
        if (reader->event.type == YAML_SEQUENCE_END_EVENT)
            return true;
        if (!node_read(reader, depth, &item))
            return false;
        LIST_PUSH(reader->arena, &list->items, item);
    }
    return false;
}

static bool scalar_read(struct reader *reader, struct node *node)
{
    const yaml_event_t *event = &reader->event;
    const char *text = (const char *)event->data.scalar.value;
    bool is_null = event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
                   (!*text || text_equal(text, "~") || text_equal(text, "null"));
    node->kind = is_null ? NODE_NULL : NODE_TEXT;
    node->text = is_null ? "" : arena_text(reader->arena, text);
    return strlen(text) == event->data.scalar.length ||
           REFUSE(reader, node->line, "text may not hold a %s", "NUL");
}

/* Reads a node. The current event must be the node's first event. */
static bool node_read(struct reader *reader, unsigned depth, struct node *node)
{
    const yaml_event_t *event = &reader->event;
    size_t line = event->start_mark.line + 1;
    *node = (struct node){.line = line, .text = ""};
    if (depth == MAX_DEPTH || reader->anchors.count == MAX_ANCHORS)
        return REFUSE(reader, line, "past the limit of %d levels, or of %d anchors", MAX_DEPTH,
                      MAX_ANCHORS);
    if (event->type == YAML_ALIAS_EVENT) {
        const struct node *anchored =
            member_find(&reader->anchors, (const char *)event->data.alias.anchor);
        if (anchored)
            *node = *anchored;
        return anchored ||
               REFUSE(reader, line, "there is no anchor '%s'; quote text that starts with *",
                      event->data.alias.anchor);
    }

    /* Scalar, sequence and mapping events all have `anchor` as their first member. */
    const char *anchor = event->data.scalar.anchor
                             ? arena_text(reader->arena, (const char *)event->data.scalar.anchor)
                             : NULL;
    node->kind = event->type == YAML_SEQUENCE_START_EVENT ? NODE_LIST : NODE_MAP;
    bool read = event->type == YAML_SCALAR_EVENT ? scalar_read(reader, node)
                : node->kind == NODE_LIST        ? list_read(reader, depth + 1, node)
                                                 : map_read(reader, depth + 1, node);
    node->key = anchor;
    if (read && anchor)
        LIST_PUSH(reader->arena, &reader->anchors, *node);
    return read;
}

static bool documents_read(struct reader *reader, struct node *root)
{
    *root = (struct node){.line = 1, .text = ""};
    while (event_next(reader)) {
        struct node document;
        if (reader->event.type == YAML_STREAM_END_EVENT)
            return true;
        if (reader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        if (!event_next(reader) || !node_read(reader, 0, &document))
            return false;
        if (document.kind != NODE_NULL && root->kind != NODE_NULL)
            return REFUSE(reader, document.line, "a second document starts here; remove the %s",
                          "---");
        if (document.kind != NODE_NULL)
            *root = document;
    }
    return false;
}

/* If `text` starts with a \u escape for one of the 1,024 surrogates that begin at `first`, returns
 * that surrogate. Otherwise returns 0. */
static unsigned long surrogate_parse(const char *text, unsigned long first)
{
    char digits[SURROGATE_ESCAPE_BYTES] = "";
    if (text_after(text, "\\u"))
        memcpy(digits, text + 2, strnlen(text + 2, 4));
    unsigned long surrogate = strtoul(digits, NULL, 16);
    return surrogate - first < 0x400 ? surrogate : 0;
}

/* Rewrites the surrogate pairs in a JSON document as \U escapes. JSON escapes a character past
 * U+FFFF as a pair of surrogates, but YAML needs a single escape. */
static struct bytes surrogates_join(struct arena *arena, struct bytes content)
{
    const char *text = (const char *)arena_copy(arena, content).data;
    if (strlen(text) != content.size || *comments_skip(text_skip_bom(text)) != '{')
        return content;
    struct buffer joined = {0};
    while (*text) {
        unsigned long high = surrogate_parse(text, 0xd800);
        unsigned long low = high ? surrogate_parse(text + SURROGATE_ESCAPE_BYTES, 0xdc00) : 0;
        size_t length = low ? 2 * SURROGATE_ESCAPE_BYTES : *text == '\\' && text[1] ? 2 : 1;
        if (low)
            buffer_append_text(
                &joined,
                arena_format(arena, "\\U%08lx", 0x10000 + ((high & 0x3ff) << 10) + (low & 0x3ff)));
        else
            buffer_append(&joined, text, length);
        text += length;
    }
    return buffer_finish(&joined, arena);
}

bool yaml_read(struct arena *arena, const char *path, struct bytes content, struct node *root,
               struct error *error)
{
    content = surrogates_join(arena, content);
    struct reader reader = {.arena = arena, .path = path, .content = content, .error = error};
    if (!yaml_parser_initialize(&reader.parser))
        return FAIL_MEMORY(error);
    yaml_parser_set_input_string(&reader.parser, content.data, content.size);
    bool read = documents_read(&reader, root);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    return read;
}
