/* The names of variables often have other numbers than those of their layers ("dense_2/kernel" in
 * the layer "dense"), so a variable's layer is found through the checkpoint's graph of objects. */
#include "formats/tensorflow/keras/layers.h"

#include "base/interrupt.h"
#include "base/limits.h"
#include "formats/keras/variables.h"
#include "formats/tensorflow/checkpoint/roles.h"
#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/graph/meta_graph.h"
#include "formats/tensorflow/keras/metadata.h"
#include "model/json.h"
#include "model/names/labels.h"
#include "tensor/strings.h"

enum {
    OBJECT_CHILD = 1,
    CHILD_NUMBER = 1,
    ATTRIBUTE_NAME = 1,
    ATTRIBUTE_KEY = 3,
};

struct object {
    size_t first_child, child_count;
    const struct tensor *variable;
    const struct keras_note *note;
    const struct keras_layer *owner;
    const struct object *seen_from; /* the last model whose layers were looked for here */
    bool is_described;
};

struct objects {
    struct object *items;
    size_t count;
    const uint64_t *children;
    bool has_variables; /* it is the checkpoint's graph, and not the SavedModel's */
    struct arena *arena;
};

static struct object *child_of(const struct objects *objects, const struct object *parent, size_t n)
{
    uint64_t number = objects->children[parent->first_child + n];
    return number < objects->count ? &objects->items[number] : objects->items;
}

static bool read_graph(struct objects *objects, struct region graph, const struct tensor_set *set,
                       struct error *error)
{
    AUTO(reader_free) struct reader reader = reader_on(graph.source, error);
    AUTO(buffer_free) struct buffer items = {0};
    AUTO(buffer_free) struct buffer children = {0};
    struct wire nodes = wire_on(&reader, graph);
    size_t links = 0;
    for (struct wire node; wire_next_body(&nodes, OBJECTS_NODE, &node);) {
        struct object object = {links};
        for (struct field field; wire_next(&node, &field) && links < LIMIT_OBJECT_LINKS;) {
            if (field.tag == BYTES_TAG(OBJECT_CHILD)) {
                uint64_t number = wire_find_varint(field.body, CHILD_NUMBER);
                BUFFER_PUSH(&children, number);
                links++;
            } else if (field.tag == BYTES_TAG(OBJECT_ATTRIBUTE) && objects->has_variables &&
                       span_is(wire_name(wire_find(field.body, ATTRIBUTE_NAME)),
                               "VARIABLE_VALUE")) {
                object.variable = tensor_find(set, wire_name(wire_find(field.body, ATTRIBUTE_KEY)));
            }
        }
        object.child_count = links - object.first_child;
        BUFFER_PUSH(&items, object);
        if (links + ++objects->count > LIMIT_OBJECT_LINKS)
            return reader_over_limit(&reader, LIMIT_OBJECT_LINKS, "objects and links between them");
    }
    return !reader.failed && (objects->items = arena_adopt(objects->arena, &items, error)) &&
           (objects->children = arena_adopt(objects->arena, &children, error));
}

/* Both graphs number the objects alike. The SavedModel's does without the checkpoint. */
static bool read_objects(struct objects *objects, const struct model *model,
                         const struct keras_notes *notes, struct error *error)
{
    const struct tensor *stored = tensor_find(&model->tensors, SPAN(OBJECT_GRAPH_KEY));
    AUTO(string_reader_free) struct string_reader strings = {.tensor = stored};
    struct region graph =
        model->default_graph ? tf_graph_of(model->default_graph)->objects : (struct region){0};
    objects->has_variables = stored && stored->dtype == DTYPE_STRING && stored->elements == 1;
    if (objects->has_variables && !model_labels(model, error)) {
        if (!error_is_in_files(error))
            return false;
        objects->has_variables = false;
    }
    if (objects->has_variables && !string_seek(&strings, 0, error))
        return false;
    graph = objects->has_variables ? strings.string : graph;
    if (graph.size && !read_graph(objects, graph, &model->tensors, error))
        return false;
    for (size_t i = 0; i < notes->count; i++)
        if (notes->items[i].object < objects->count && !notes->items[i].is_metric)
            objects->items[notes->items[i].object].note = &notes->items[i];
    return true;
}

/* A model's layers are its attributes, or lie in lists and dicts that are. */
static bool find_layers(const struct objects *objects, const struct object *model,
                        const struct object *within, size_t depth, struct buffer *found,
                        struct error *error)
{
    for (size_t i = 0; i < within->child_count && depth < LIMIT_NESTING; i++) {
        struct object *child = child_of(objects, within, i);
        if (child->seen_from == model || child == model || child == objects->items)
            continue;
        child->seen_from = model;
        if (child->note)
            buffer_add(found, &child, sizeof(struct object *));
        else if (!find_layers(objects, model, child, depth + 1, found, error))
            return false;
    }
    return keep_going(error) && buffer_ok(found, error);
}

/* An entry as a config has them; a new reference. The class of a subclassed model makes its layers,
 * so its config has none, but each has a note of its own. */
static json_t *describe(const struct objects *objects, const struct keras_note *note, size_t depth,
                        struct error *error)
{
    json_t *stored = json_object_get(note->json, "config");
    json_auto_t *settings = json_is_object(stored) ? json_copy(stored) : json_object();
    struct object *object = note->object < objects->count ? &objects->items[note->object] : NULL;
    if (object && note->is_model && !object->is_described && depth < LIMIT_NESTING &&
        !json_object_get(stored, "layers")) {
        AUTO(buffer_free) struct buffer found = {0};
        object->is_described = true;
        if (!find_layers(objects, object, object, 0, &found, error))
            return NULL;
        json_t *entries = json_array();
        for (size_t i = 0; i < BUFFER_COUNT(&found, struct object *); i++) {
            json_t *entry =
                describe(objects, BUFFER_ITEMS(&found, struct object *)[i]->note, depth + 1, error);
            if (!(entries = json_with_item(entries, entry)))
                break;
        }
        /* Without inputs, it would be taken for a sequence. */
        settings = json_with_member(settings, SPAN("input_layers"), json_array());
        settings = json_with_member(settings, SPAN("layers"), entries);
    }
    json_t *entry =
        json_pack("{sO* sO* sO}", "class_name", json_object_get(note->json, "class_name"), "name",
                  json_object_get(note->json, "name"), "config", settings);
    return entry || !keep_going(error) || fail_memory(error) ? entry : NULL;
}

/* The config of a Sequential may lack names that the layers' own notes have. */
static bool name_layers(const struct objects *objects, const struct keras_note *top, json_t *entry,
                        struct error *error)
{
    AUTO(buffer_free) struct buffer found = {0};
    AUTO(buffer_free) struct buffer names = {0};
    if (top->object >= objects->count)
        return true;
    const struct object *model = &objects->items[top->object];
    if (!find_layers(objects, model, model, 0, &found, error))
        return false;
    for (size_t i = 0; i < BUFFER_COUNT(&found, struct object *); i++) {
        struct span name = json_text(BUFFER_ITEMS(&found, struct object *)[i]->note->json, "name");
        BUFFER_PUSH(&names, name);
    }
    return buffer_ok(&names, error) &&
           keras_name_in_order(entry, BUFFER_ITEMS(&names, struct span),
                               BUFFER_COUNT(&names, struct span), error);
}

/* Makes each row the owner of its object, and queues that. */
static bool pair_rows(const struct objects *objects, const struct keras_config *config,
                      const struct keras_layer *model, const struct object *object,
                      struct buffer *queue, struct error *error)
{
    AUTO(buffer_free) struct buffer found = {0};
    if (!find_layers(objects, object, object, 0, &found, error))
        return false;
    for (size_t i = 0; i < BUFFER_COUNT(&found, struct object *); i++) {
        struct object *child = BUFFER_ITEMS(&found, struct object *)[i];
        const struct keras_layer *layer =
            keras_child(config, model, json_text(child->note->json, "name"));
        if (!layer || child->owner)
            continue;
        child->owner = layer;
        json_t *shape = json_object_get(child->note->json, "build_input_shape");
        /* It shows the output of the layer before. */
        if (shape && json_object_set_new(layer->entry, "build_config",
                                         json_pack("{sO}", "input_shape", shape)) != 0)
            return fail_memory(error);
        if (!layer->is_model)
            buffer_add(queue, &child, sizeof(struct object *));
        else if (!pair_rows(objects, config, layer, child, queue, error))
            return false;
    }
    return true;
}

/* Breadth first, since a layer may also point to another's variables. */
static void spread_owners(const struct objects *objects, struct buffer *queue)
{
    for (size_t next = 0; next < BUFFER_COUNT(queue, struct object *); next++) {
        const struct object *parent = BUFFER_ITEMS(queue, struct object *)[next];
        for (size_t i = 0; i < parent->child_count; i++) {
            struct object *child = child_of(objects, parent, i);
            if (child->owner || child == objects->items)
                continue;
            child->owner = parent->owner;
            buffer_add(queue, &child, sizeof(struct object *));
        }
    }
}

/* As keras_layers wants them. A variable that no row reaches has no name. */
static bool label_variables(const struct objects *objects, const struct tensor_label *given,
                            struct tensor_label *labels, struct arena *arena, struct error *error)
{
    for (const struct object *object = objects->items; object < objects->items + objects->count;
         object++) {
        if (!object->variable)
            continue;
        size_t number = tensor_number(object->variable);
        labels[number].role = given[number].role;
        if (object->owner)
            labels[number].name = name_in_layer(object->owner, given[number].name, arena, error);
        if (!labels[number].name.data)
            return false;
    }
    return true;
}

static bool find_weights(struct objects *objects, const struct model *model,
                         const struct keras_config *config, const struct keras_note *top,
                         struct tensor_label *labels, struct arena *arena, struct error *error)
{
    for (size_t i = 0; i < model->tensors.count; i++)
        labels[i] = (struct tensor_label){SPAN(""), ROLE_OTHER};
    if (!objects->has_variables || top->object >= objects->count)
        return true;
    for (size_t i = 0; i < objects->count; i++)
        objects->items[i].seen_from = NULL;
    AUTO(buffer_free) struct buffer queue = {0};
    objects->items[top->object].owner = &config->root;
    if (!pair_rows(objects, config, &config->root, &objects->items[top->object], &queue, error))
        return false;
    spread_owners(objects, &queue);
    const struct tensor_label *given = model_labels(model, error);
    return given && buffer_ok(&queue, error) &&
           label_variables(objects, given, labels, arena, error);
}

const struct layers *saved_model_layers(const struct model *model, struct arena *arena,
                                        struct error *error)
{
    const struct keras_notes *notes = keras_notes(model, error);
    if (!notes)
        return NULL;
    const struct keras_note *top = NULL;
    for (size_t i = 0; i < notes->count && !top; i++)
        top = notes->items[i].is_model ? &notes->items[i] : NULL;
    if (!top)
        return ARENA_NEW(arena, struct layers, 1, error);

    AUTO(arena_free) struct arena scratch = {0};
    struct objects objects = {.arena = &scratch};
    struct tensor_label *labels =
        ARENA_NEW(&scratch, struct tensor_label, model->tensors.count, error);
    json_t *entry = labels && read_objects(&objects, model, notes, error)
                        ? describe(&objects, top, 0, error)
                        : NULL;
    const struct keras_config *config =
        entry && keep_json(entry, arena, error) && name_layers(&objects, top, entry, error)
            ? keras_config_read(entry, json_object_get(top->json, "training_config"), notes->path,
                                arena, error)
            : NULL;
    return config && find_weights(&objects, model, config, top, labels, arena, error)
               ? keras_layers(config, &model->tensors, labels, arena, error)
               : NULL;
}
