#include "formats/keras/config.h"

#include "base/interrupt.h"
#include "base/limits.h"
#include "tensor/tensor_list.h"

#include <ctype.h>

struct config_reader {
    const char *path;
    struct arena *arena;
    struct buffer rows;
    struct buffer all;
    struct name_budget names;
    size_t unnamed;
};

static void config_reader_free(struct config_reader *reader)
{
    buffer_free(&reader->rows);
    buffer_free(&reader->all);
}

json_t *keras_items(json_t *value)
{
    json_t *items = json_object_get(value, "items");
    if (!items && span_is(json_text(value, "class_name"), "__tuple__"))
        items = json_object_get(json_object_get(value, "config"), "value");
    return items ? items : value;
}

bool is_keras_module(struct span module)
{
    return span_among(span_before(module, '.'),
                      WORDS("keras", "tf_keras", "keras_core", "tensorflow"));
}

struct span join_names(struct span scope, struct span name, struct arena *arena,
                       struct error *error)
{
    if (!scope.size)
        return name;
    char *joined = arena_array(arena, scope.size + name.size + 2, 1, error);
    if (!joined)
        return (struct span){0};
    memcpy(joined, scope.data, scope.size);
    joined[scope.size] = '/';
    memcpy(joined + scope.size + 1, name.data, name.size);
    return (struct span){joined, scope.size + 1 + name.size};
}

static bool find_snake_class(struct keras_layer *layer, struct arena *arena, struct error *error)
{
    const uint8_t *name = (const uint8_t *)layer->class_name.data;
    size_t size = layer->class_name.size;
    char *snake = arena_array(arena, size + 1, 2, error);
    char *next = snake;
    for (size_t i = 0; snake && i < size; i++) {
        if (i && isupper(name[i]) &&
            (islower(name[i - 1]) || (i + 1 < size && islower(name[i + 1]))))
            *next++ = '_';
        *next++ = (char)(isupper(name[i]) ? name[i] - 'A' + 'a' : name[i]);
    }
    layer->snake_class = (struct span){snake, (size_t)(next - snake)};
    /* The one class with weights that is exported under another name than its own. */
    if (span_is(layer->class_name, "GroupQueryAttention"))
        layer->snake_class = SPAN("grouped_query_attention");
    return snake;
}

/* Before Keras 2.2 the config of a Sequential was the list itself. */
static json_t *inner_layers(const struct keras_layer *layer)
{
    if (json_is_array(layer->settings))
        return layer->settings;
    json_t *cells = json_object_get(layer->settings, "cells");
    return keras_items(cells ? cells : json_object_get(layer->settings, "layers"));
}

/* Other layers have a list of layers too. A subclass of a model shows by its inputs. */
static bool is_model(const struct keras_layer *layer)
{
    json_t *layers = inner_layers(layer);
    return json_array_size(layers) &&
           (span_among(layer->class_name, WORDS("Sequential", "Functional", "Model")) ||
            json_object_get(layer->settings, "input_layers") ||
            span_is(json_text(json_array_get(layers, 0), "class_name"), "InputLayer"));
}

static bool read_layer(struct config_reader *reader, struct keras_layer *layer, json_t *entry,
                       size_t depth, struct error *error);

static bool read_wrapped(struct config_reader *reader, struct keras_layer *wrapper, const char *key,
                         struct keras_layer **wrapped, size_t depth, struct error *error)
{
    json_t *entry = json_object_get(wrapper->settings, key);
    if (*wrapped || !json_object_get(entry, "class_name"))
        return true;
    if (!(*wrapped = ARENA_NEW(reader->arena, struct keras_layer, 1, error)))
        return false;
    (*wrapped)->parent = wrapper;
    return read_layer(reader, *wrapped, entry, depth + 1, error);
}

static bool read_sublayers(struct config_reader *reader, struct keras_layer *layer, size_t depth,
                           struct error *error)
{
    json_t *entries = inner_layers(layer);
    layer->children = ARENA_NEW(reader->arena, struct keras_layer, json_array_size(entries), error);
    if (!layer->children)
        return false;
    for (size_t i = 0; i < json_array_size(entries); i++) {
        json_t *entry = json_array_get(entries, i);
        if (!json_object_get(entry, "class_name"))
            continue;
        struct keras_layer *child = &layer->children[layer->child_count++];
        child->parent = layer;
        if (!read_layer(reader, child, entry, depth + 1, error))
            return false;
    }
    return read_wrapped(reader, layer, "layer", &layer->wrapped, depth, error) &&
           read_wrapped(reader, layer, "cell", &layer->wrapped, depth, error) &&
           read_wrapped(reader, layer, "backward_layer", &layer->backward, depth, error);
}

static struct span name_of_entry(json_t *entry)
{
    return json_text(json_object_get(entry, "name") ? entry : json_object_get(entry, "config"),
                     "name");
}

/* A new reference to the value, or to a copy if it is shared. Jansson has bounded the depth. */
static json_t *separate(json_t *value, struct error *error)
{
    if (!json_is_array(value) && !json_is_object(value))
        return json_incref(value);
    json_auto_t *own = value->refcount > 1 ? json_copy(value) : json_incref(value);
    return own && keras_separate_layers(own, error) ? json_incref(own) : NULL;
}

bool keras_separate_layers(json_t *value, struct error *error)
{
    static const char *const ways_to_layers[] = {"config", "layers", "layer", "backward_layer",
                                                 "cells",  "cell",   "items", "value"};
    for (size_t i = 0; i < json_array_size(value); i++)
        if (json_array_set_new(value, i, separate(json_array_get(value, i), error)) != 0)
            return fail_memory(error);
    for (size_t i = 0; i < COUNT_OF(ways_to_layers); i++) {
        json_t *member = json_object_get(value, ways_to_layers[i]);
        if (member && json_object_set_new(value, ways_to_layers[i], separate(member, error)) != 0)
            return fail_memory(error);
    }
    return true;
}

bool keras_set_name(json_t *entry, struct span name, struct error *error)
{
    return json_object_set_new(entry, "name", json_name(name)) == 0 || fail_memory(error);
}

bool keras_name_in_order(json_t *model, const struct span *names, size_t count, struct error *error)
{
    json_t *entries = json_object_get(json_object_get(model, "config"), "layers");
    if (json_array_size(entries) != count && json_array_size(entries) != count + 1)
        return true;
    size_t first = json_array_size(entries) - count;
    for (size_t i = 0; i < count; i++) {
        json_t *entry = json_array_get(entries, first + i);
        if (!json_is_object(entry) ||
            (name_of_entry(entry).size && !span_equal(name_of_entry(entry), names[i])))
            return true;
    }
    for (size_t i = 0; i < count; i++) {
        json_t *entry = json_array_get(entries, first + i);
        if (!name_of_entry(entry).size && !keras_set_name(entry, names[i], error))
            return false;
    }
    return true;
}

/* With its capitals, the class cannot be taken for a name that Keras made. */
static bool name_by_class(struct config_reader *reader, struct keras_layer *layer,
                          struct error *error)
{
    layer->name = layer->class_name;
    if (!layer->parent || !layer->parent->is_model || !reader->unnamed++)
        return true;
    const char *name = arena_printf(reader->arena, error, "%.*s_%zu", (int)layer->class_name.size,
                                    layer->class_name.data, reader->unnamed - 1);
    layer->name = name ? span_of(name) : layer->name;
    return name;
}

static bool has_row(const struct keras_layer *layer)
{
    for (const struct keras_layer *above = layer->parent; above->parent; above = above->parent)
        if (!above->is_model)
            return false;
    return !layer->is_model;
}

static bool read_layer(struct config_reader *reader, struct keras_layer *layer, json_t *entry,
                       size_t depth, struct error *error)
{
    if (depth > LIMIT_NESTING)
        return fail_over_limit(error, reader->path, LIMIT_NESTING, "levels of nested layers");
    json_t *module = json_object_get(entry, "module");
    layer->entry = entry;
    layer->settings = json_object_get(entry, "config");
    layer->class_name = span_after_last(json_text(entry, "class_name"), '>');
    layer->name = name_of_entry(entry);
    layer->is_unnamed = !layer->name.size;
    if (layer->is_unnamed && !name_by_class(reader, layer, error))
        return false;
    layer->path = SPAN("");
    layer->is_model = is_model(layer);
    layer->is_built_in = (!module || is_keras_module(span_of_json(module))) &&
                         !span_contains(json_text(entry, "class_name"), ">");
    layer->is_trainable = !json_is_false(json_object_get(layer->settings, "trainable")) &&
                          (!layer->parent || layer->parent->is_trainable);
    layer->row = NO_ROW;
    if (!layer->parent)
        return read_sublayers(reader, layer, depth, error);

    layer->path = join_names(layer->parent->path, layer->name, reader->arena, error);
    if (!layer->path.data || !keep_going(error) || !find_snake_class(layer, reader->arena, error) ||
        !name_budget_spend(&reader->names, layer->path, reader->path, error))
        return false;
    buffer_add(&reader->all, &layer, sizeof(struct keras_layer *));
    if (has_row(layer)) {
        layer->row = BUFFER_COUNT(&reader->rows, struct keras_layer *);
        buffer_add(&reader->rows, &layer, sizeof(struct keras_layer *));
    }
    return read_sublayers(reader, layer, depth, error);
}

/* The layers within one model are neighbours, its own first. */
static int compare_place(const struct keras_layer *layer, struct span name, struct span scope)
{
    int order = span_compare(layer->name, name);
    struct span own = layer->parent->path;
    for (size_t i = 0; !order && i < MIN(own.size, scope.size); i++)
        order = ORDER(own.data[i] == '/' ? -1 : (uint8_t)own.data[i],
                      scope.data[i] == '/' ? -1 : (uint8_t)scope.data[i]);
    return order ? order : ORDER(own.size, scope.size);
}

static int name_order(const void *a, const void *b)
{
    const struct keras_layer *second = *(struct keras_layer *const *)b;
    return compare_place(*(struct keras_layer *const *)a, second->name, second->parent->path);
}

/* Settings that are objects, such as initializers, get an id when they are written again. */
static bool are_alike(const struct keras_layer *a, const struct keras_layer *b)
{
    for (void *member = json_object_iter(a->settings); member;
         member = json_object_iter_next(a->settings, member)) {
        json_t *value = json_object_iter_value(member);
        if (!json_is_object(value) && !json_is_array(value) &&
            !json_equal(value, json_object_get(b->settings, json_object_iter_key(member))))
            return false;
    }
    return span_equal(a->class_name, b->class_name);
}

/* A layer that two nested models share is described in both. Only layers of one name can be
 * twins, and each is compared with the first of them that has a row. */
static void find_twins(struct keras_config *config)
{
    struct keras_layer **layers = config->by_name;
    for (size_t start = 0, past = 0; start < config->count; start = past) {
        const struct keras_layer *first = layers[start];
        for (; past < config->count && span_equal(layers[past]->name, first->name); past++)
            first = layers[past]->row < first->row ? layers[past] : first;
        for (size_t i = start; i < past; i++)
            if (layers[i] != first && are_alike(layers[i], first))
                layers[i]->twin = first;
    }
}

const struct keras_config *keras_config_read(json_t *model, json_t *training, const char *path,
                                             struct arena *arena, struct error *error)
{
    AUTO(config_reader_free) struct config_reader reader = {path, arena};
    struct keras_config *config = ARENA_NEW(arena, struct keras_config, 1, error);
    if (!config || !read_layer(&reader, &config->root, model, 0, error))
        return NULL;
    config->training = training;
    config->has_unnamed_layers = reader.unnamed;
    config->row_count = BUFFER_COUNT(&reader.rows, struct keras_layer *);
    config->count = BUFFER_COUNT(&reader.all, struct keras_layer *);
    if (!(config->rows = arena_adopt(arena, &reader.rows, error)) ||
        !(config->by_name = arena_adopt(arena, &reader.all, error)))
        return NULL;
    sort_items(config->by_name, config->count, sizeof(struct keras_layer *), name_order);
    find_twins(config);
    return config;
}

static size_t first_from(const struct keras_config *config, struct span name, struct span scope)
{
    size_t low = 0;
    for (size_t high = config->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare_place(config->by_name[middle], name, scope) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct keras_layer *keras_child(const struct keras_config *config,
                                      const struct keras_layer *parent, struct span name)
{
    size_t at = first_from(config, name, parent->path);
    const struct keras_layer *found = at < config->count ? config->by_name[at] : NULL;
    return found && found->parent == parent && span_equal(found->name, name) ? found : NULL;
}

static bool lies_within(const struct keras_layer *layer, const struct keras_layer *model)
{
    while (layer && layer != model)
        layer = layer->parent;
    return layer;
}

const struct keras_layer *keras_descendant(const struct keras_config *config,
                                           const struct keras_layer *model, struct span name)
{
    const struct keras_layer *found = NULL;
    for (size_t at = first_from(config, name, model->path); at < config->count; at++) {
        const struct keras_layer *layer = config->by_name[at];
        if (!span_equal(layer->name, name) || !lies_within(layer, model))
            break;
        if (found)
            return NULL;
        found = layer;
    }
    return found && found->row != NO_ROW ? found : NULL;
}
