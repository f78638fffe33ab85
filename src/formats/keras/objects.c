#include "formats/keras/objects.h"

#include "base/interrupt.h"

/* Keras 2 on Windows joined the parts of a path with backslashes. */
static bool owner_path(struct span group, struct buffer *path)
{
    path->size = 0;
    buffer_add_span(path, span_parent(group));
    for (size_t i = 0; i < path->size; i++)
        if (path->data[i] == '\\')
            path->data[i] = '/';
    return span_is(span_after_last(group, '/'), "vars");
}

static struct keras_object *object_at(const struct keras_objects *objects, struct span path)
{
    return span_search(path, objects->items, objects->count, sizeof *objects->items);
}

struct keras_object *object_of_group(const struct keras_objects *objects, struct span group,
                                     struct buffer *scratch)
{
    return owner_path(group, scratch) ? object_at(objects, buffer_span(scratch)) : NULL;
}

static bool gather(struct keras_objects *objects, const struct hdf5_outline *outline,
                   struct arena *arena, struct error *error)
{
    AUTO(buffer_free) struct buffer found = {0};
    AUTO(buffer_free) struct buffer path = {0};
    struct keras_object object = {SPAN("")};
    BUFFER_PUSH(&found, object);
    for (size_t i = 0; i < outline->group_count; i++) {
        if (!owner_path(outline->groups[i], &path) || !path.size)
            continue;
        object.path = buffer_span(&path);
        object.stored_name = hdf5_text(outline, outline->groups[i], "name");
        if (!arena_keep(arena, &object.path, error))
            return false;
        BUFFER_PUSH(&found, object);
    }
    size_t count = BUFFER_COUNT(&found, struct keras_object);
    if (!buffer_ok(&path, error) || !(objects->items = arena_adopt(arena, &found, error)))
        return false;
    sort_items(objects->items, count, sizeof *objects->items, span_order);
    /* Several shards may have parts of one object. */
    for (struct keras_object *next = objects->items; next < objects->items + count; next++)
        if (!objects->count || !span_equal(objects->items[objects->count - 1].path, next->path))
            objects->items[objects->count++] = *next;
        else if (next->stored_name.size)
            objects->items[objects->count - 1].stored_name = next->stored_name;
    return true;
}

static void find_parent(const struct keras_objects *objects, struct keras_object *object)
{
    for (struct span above = object->path; !object->parent;) {
        above = span_parent(above);
        object->parent = object_at(objects, above);
    }
    size_t parent_size = object->parent->path.size;
    struct span within = span_from(object->path, parent_size ? parent_size + 1 : 0);
    object->list = span_parent(within);
    object->leaf = span_after_last(within, '/');
}

/* "dense_10" comes after "dense_2". */
static int sibling_order(const void *a, const void *b)
{
    const struct keras_object *first = *(struct keras_object *const *)a;
    const struct keras_object *second = *(struct keras_object *const *)b;
    int order = ORDER(first->parent, second->parent);
    order = order ? order : span_compare(first->list, second->list);
    order =
        order ? order
              : span_compare(span_without_counter(first->leaf), span_without_counter(second->leaf));
    order = order ? order : ORDER(first->leaf.size, second->leaf.size);
    return order ? order : span_compare(first->leaf, second->leaf);
}

static bool are_of_one_kind(const struct keras_object *a, const struct keras_object *b)
{
    return a->parent == b->parent && span_equal(a->list, b->list) &&
           span_equal(span_without_counter(a->leaf), span_without_counter(b->leaf));
}

struct classed_layer {
    struct span snake_class;
    const struct keras_layer *layer;
};

static int class_order(const void *a, const void *b)
{
    int order = span_order(a, b);
    return order ? order
                 : ORDER(((const struct classed_layer *)a)->layer,
                         ((const struct classed_layer *)b)->layer);
}

static void sort_children(const struct keras_layer *parent, struct buffer *children)
{
    children->size = 0;
    for (size_t i = 0; parent && i < parent->child_count; i++) {
        struct classed_layer child = {parent->children[i].snake_class, &parent->children[i]};
        BUFFER_PUSH(children, child);
    }
    sort_items(children->data, BUFFER_COUNT(children, struct classed_layer),
               sizeof(struct classed_layer), class_order);
}

/* Versions differ in the numbers that they skip, but all keep the order of the config. So groups
 * and layers of a class are paired in order, if there are as many of each. A layer that an earlier
 * model shares has no group. */
static void pair_in_order(struct keras_object **run, size_t count, const struct buffer *children)
{
    struct span class = span_without_counter((*run)->leaf);
    const struct classed_layer *layers = BUFFER_ITEMS(children, struct classed_layer);
    size_t total = BUFFER_COUNT(children, struct classed_layer);
    size_t first = span_lower_bound(class, layers, total, sizeof *layers);
    size_t past = first, twins = 0;
    for (; past < total && span_equal(layers[past].snake_class, class); past++)
        twins += layers[past].layer->twin != NULL;
    bool skips_twins = past - first != count;
    if (skips_twins && past - first - twins != count)
        return;
    for (size_t i = first; i < past; i++)
        if (!skips_twins || !layers[i].layer->twin)
            (*run++)->layer = layers[i].layer;
}

static const struct keras_layer *wrapped_layer(const struct keras_object *object)
{
    const struct keras_layer *wrapper = object->parent->layer;
    if (span_is(object->leaf, "backward_layer") && wrapper->backward)
        return wrapper->backward;
    return wrapper->is_built_in && span_among(object->leaf, WORDS("layer", "cell", "forward_layer",
                                                                  "backward_layer"))
               ? wrapper->wrapped
               : NULL;
}

static void find_layers(const struct keras_objects *objects, struct keras_object **run,
                        size_t count, const struct buffer *children)
{
    if (span_among((*run)->list,
                   WORDS("layers", "_layers", "_layer_checkpoint_dependencies", "cells")))
        pair_in_order(run, count, children);
    for (size_t i = 0; i < count; i++) {
        struct keras_object *object = run[i];
        if (!object->list.size)
            object->layer = wrapped_layer(object);
        if (!object->stored_name.size ||
            (object->layer && (!object->list.size || object->layer->is_unnamed)))
            continue;
        /* The file's own word counts for more than the order. */
        object->layer = keras_child(objects->config, object->parent->layer, object->stored_name);
        if (object->layer && object->list.size &&
            !span_equal(object->layer->snake_class, span_without_counter(object->leaf)))
            object->layer = NULL;
    }
}

bool objects_find(struct keras_objects *objects, const struct hdf5_outline *outline,
                  const struct keras_config *config, struct arena *arena, struct error *error)
{
    *objects = (struct keras_objects){.config = config};
    if (!gather(objects, outline, arena, error))
        return false;
    objects->items->layer = config ? &config->root : NULL;
    size_t count = objects->count - 1;
    struct keras_object **siblings = ARENA_NEW(arena, struct keras_object *, count, error);
    if (!siblings)
        return false;
    for (size_t i = 0; i < count; i++)
        find_parent(objects, siblings[i] = &objects->items[i + 1]);
    sort_items(siblings, count, sizeof(struct keras_object *), sibling_order);

    AUTO(buffer_free) struct buffer children = {0};
    for (size_t first = 0, past = 0; first < count; first = past) {
        const struct keras_object *parent = siblings[first]->parent;
        if (!first || siblings[first - 1]->parent != parent)
            sort_children(parent->layer, &children);
        if (!buffer_ok(&children, error) || !keep_going(error))
            return false;
        while (past < count && are_of_one_kind(siblings[first], siblings[past]))
            past++;
        if (parent->layer)
            find_layers(objects, siblings + first, past - first, &children);
    }
    return true;
}

bool name_unnamed_layers(const struct hdf5_outline *outline, const struct keras_config *config,
                         struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct keras_objects objects;
    if (!objects_find(&objects, outline, config, &scratch, error))
        return false;
    for (const struct keras_object *object = objects.items + 1;
         object < objects.items + objects.count; object++)
        if (object->layer && object->layer->is_unnamed && object->stored_name.size &&
            !keras_set_name(object->layer->entry, object->stored_name, error))
            return false;
    return true;
}
