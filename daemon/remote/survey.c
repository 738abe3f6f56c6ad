#include "daemon/remote/survey.h"

#include <pthread.h>
#include <stdatomic.h>

#define THREADS 16

struct visiting {
    const struct survey *survey;
    const struct remote_config *remote;
    object_visitor *visit;
    atomic_size_t next;
    atomic_bool has_failed;
    struct error *error;
};

static void *objects_visit(void *argument)
{
    struct visiting *visiting = argument;
    const struct surveyed_objects *objects = &visiting->survey->objects;
    struct storage storage = storage_of(visiting->remote);
    for (size_t i; !visiting->has_failed && (i = visiting->next++) < objects->count;) {
        struct arena arena = {0};
        struct error error;
        if (!visiting->visit(&storage, &arena, visiting->survey, &objects->items[i], &error) &&
            !atomic_exchange(&visiting->has_failed, true))
            *visiting->error = error;
        arena_release(&arena);
    }
    return NULL;
}

bool survey_visit(const struct survey *survey, const struct remote_config *remote,
                  object_visitor *visit, struct error *error)
{
    struct visiting visiting = {survey, remote, visit, .error = error};
    pthread_t threads[THREADS];
    size_t count = 0;
    while (count < THREADS && pthread_create(&threads[count], NULL, objects_visit, &visiting) == 0)
        count++;
    objects_visit(&visiting);
    while (count)
        pthread_join(threads[--count], NULL);
    return !visiting.has_failed;
}

struct surveyed_object *survey_find(const struct survey *survey, struct hash hash)
{
    return table_find(&survey->by_hash, KEY_OF(hash));
}

/* A folder's writer makes a temporary file or a lock beside the object. */
static bool is_leftover(struct arena *arena, const char *name)
{
    const char *unfinished = text_after(text_base_name(name), ".kcache-");
    const char *object =
        unfinished && !unfinished[strspn(unfinished, "0123456789abcdef")]
            ? arena_format(arena, "%.*s%030d", (int)(text_base_name(name) - name), name, 0)
        : text_ends_with(name, ".lock")
            ? arena_format(arena, "%.*s", (int)(strlen(name) - strlen(".lock")), name)
            : "";
    return object_name_parse(object, &(enum object_kind){0}, &(struct hash){{0}});
}

/* An object that has gone, or that is damaged, counts as empty. */
static bool object_read(struct storage *storage, struct arena *arena, const struct survey *survey,
                        struct surveyed_object *object, struct error *error)
{
    (void)survey;
    struct arena *own = &object->arena;
    struct stored_object stored = {0};
    struct index index = {0};
    bool is_read = true;
    if (object->kind == OBJECT_INDEX)
        is_read = index_get(storage, arena, object->listed.name, &index, &stored, error);
    LIST_EACH (item, &index.items)
        LIST_PUSH(own, &object->index.items,
                  {item->key, arena_text(own, item->arch), .name = arena_text(own, item->name),
                   .signer = arena_copy(own, item->signer)});
    if (object->kind == OBJECT_USES)
        is_read = storage->get(storage, arena, object->listed.name, USES_MAX_BYTES, &stored, error);
    if (object->kind == OBJECT_USES &&
        !record_unwrap(own, stored.content, USES_MAX_BYTES, &use_list_schema, &object->list))
        object->list = (struct use_list){0};
    return is_read || !error_is_fatal(error);
}

static void object_apply(const struct survey *survey, const struct surveyed_object *object)
{
    LIST_EACH (item, &object->index.items) {
        struct surveyed_object *entry =
            survey_find(survey, entry_object_hash(item->key, item->signer));
        if (entry)
            entry->item = item;
    }
    uint64_t time = object->listed.modified;
    bool is_settled = time + SETTLED_MICROSECONDS < clock_date();
    LIST_EACH (hash, &object->list.objects) {
        struct surveyed_object *used = survey_find(survey, *hash);
        if (used && time > used->used)
            used->used = time;
        if (used && time > used->long_used && is_settled)
            used->long_used = time;
    }
}

bool survey_make(struct storage *storage, struct arena *arena, struct survey *survey,
                 struct error *error)
{
    struct listed_objects listing = {0};
    *survey = (struct survey){0};
    if (!storage->list(storage, arena, &listing, error))
        return false;
    LIST_EACH (listed, &listing) {
        struct surveyed_object object = {*listed, .used = listed->modified};
        bool is_ours = object_name_parse(listed->name, &object.kind, &object.hash);
        object.kind = is_ours ? object.kind : OBJECT_KIND_COUNT;
        if (is_ours || is_leftover(arena, listed->name))
            LIST_PUSH(arena, &survey->objects, object);
    }
    LIST_EACH (object, &survey->objects)
        if (object->kind == OBJECT_ENTRY || object->kind == OBJECT_RUN)
            table_add(&survey->by_hash, &object->link, KEY_OF(object->hash), object);
    if (!survey_visit(survey, storage->remote, object_read, error))
        return false;
    LIST_EACH (object, &survey->objects)
        object_apply(survey, object);
    return true;
}

void survey_release(struct survey *survey)
{
    table_clear(&survey->by_hash);
    LIST_EACH (object, &survey->objects)
        arena_release(&object->arena);
}
