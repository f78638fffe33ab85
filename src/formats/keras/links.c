#include "formats/keras/links.h"

#include "base/interrupt.h"
#include "base/limits.h"
#include "formats/keras/shapes/infer.h"
#include "formats/keras/shapes/wiring.h"

#define MOST_OUTPUTS 64 /* of one layer, for which a shape is kept */

static bool is_sequential(const struct keras_layer *model)
{
    return !json_object_get(model->settings, "input_layers");
}

/* A nested model has no row, so the link goes to the layer in it that gives that output. */
static void add_link(const struct keras_config *config, struct link link, struct buffer *links)
{
    while (link.source && link.source->is_model && link.source->child_count) {
        const struct keras_layer *model = link.source;
        json_t *outputs = keras_items(json_object_get(model->settings, "output_layers"));
        if (!json_is_string(json_array_get(outputs, 0)))
            outputs = json_array_get(outputs, link.output);
        struct link inner = read_link(config, model, keras_items(outputs));
        if (is_sequential(model))
            inner = (struct link){.source = &model->children[model->child_count - 1],
                                  .output = link.output};
        link.source = inner.source ? inner.source : model;
        link.output = inner.output;
        if (!inner.source)
            break;
    }
    if (link.source)
        BUFFER_PUSH(links, link);
}

/* Links may lie anywhere among a call's arguments. Keras 3 has them within a tensor. */
static void find_links(const struct keras_config *config, const struct keras_layer *model,
                       json_t *value, struct buffer *links)
{
    json_t *history = json_object_get(value, "keras_history");
    add_link(config, read_link(config, model, value), links);
    for (size_t i = 0; i < json_array_size(value); i++)
        find_links(config, model, json_array_get(value, i), links);
    for (void *member = history ? NULL : json_object_iter(value); member;
         member = json_object_iter_next(value, member))
        find_links(config, model, json_object_iter_value(member), links);
}

static bool is_only_input(const struct keras_layer *layer)
{
    const struct keras_layer *model = layer->parent;
    json_t *inputs = keras_items(json_object_get(model->settings, "input_layers"));
    return layer == model->children && (is_sequential(model) || json_array_size(inputs) == 1 ||
                                        json_is_string(json_array_get(inputs, 0)));
}

static void find_inputs(const struct keras_config *config, const struct keras_layer *layer,
                        struct buffer *links)
{
    const struct keras_layer *model = layer->parent;
    json_t *calls = json_object_get(layer->entry, "inbound_nodes");
    if (json_array_size(calls))
        find_links(config, model, calls, links);
    else if (model->is_model && is_sequential(model) && layer > model->children &&
             layer < model->children + model->child_count)
        add_link(config, (struct link){.source = layer - 1}, links);
    else if (model->parent && is_only_input(layer))
        find_inputs(config, model, links);
}

/* The first shape that is recorded for an output stays. Anything but a shape is passed over. */
static bool record_shape(struct layer *row, size_t output, json_t *value, struct arena *arena,
                         struct error *error)
{
    json_t *sizes = keras_items(value);
    int64_t dims[LIMIT_RANK];
    if (!json_is_array(sizes) || json_array_size(sizes) > LIMIT_RANK || output >= MOST_OUTPUTS ||
        (output < row->output_count && row->output_shapes[output].rank != RANK_UNKNOWN))
        return true;
    for (size_t axis = 0; axis < json_array_size(sizes); axis++) {
        json_t *size = json_array_get(sizes, axis);
        if (!json_is_null(size) && !json_is_integer(size))
            return true;
        dims[axis] = json_is_null(size) ? -1 : json_integer_value(size);
    }
    size_t count = MAX(row->output_count, output + 1);
    struct shape *shapes = ARENA_NEW(arena, struct shape, count, error);
    if (!shapes)
        return false;
    for (size_t i = 0; i < count; i++)
        shapes[i] = i < row->output_count ? row->output_shapes[i] : SHAPE_UNKNOWN;
    row->output_shapes = shapes;
    row->output_count = count;
    return shape_keep(&shapes[output], dims, json_array_size(sizes), "", arena, error);
}

static bool record_shapes(const struct buffer *links, const struct keras_layer *consumer,
                          struct layer *rows, struct arena *arena, struct error *error)
{
    size_t count = BUFFER_COUNT(links, struct link);
    json_t *built_for =
        json_object_get(json_object_get(consumer->entry, "build_config"), "input_shape");
    for (size_t i = 0; i < count; i++) {
        struct link link = BUFFER_ITEMS(links, struct link)[i];
        json_t *shape = link.shape ? link.shape : count == 1 ? built_for : NULL;
        if (link.source->row != NO_ROW &&
            !record_shape(&rows[link.source->row], link.output, shape, arena, error))
            return false;
    }
    return true;
}

static bool link_row(const struct keras_config *config, const struct keras_layer *layer,
                     struct layer *rows, struct arena *arena, struct error *error)
{
    AUTO(buffer_free) struct buffer links = {0};
    find_inputs(config, layer, &links);
    struct layer *row = &rows[layer->row];
    row->input_count = BUFFER_COUNT(&links, struct link);
    struct span *inputs = ARENA_NEW(arena, struct span, row->input_count, error);
    if (!inputs || !buffer_ok(&links, error))
        return false;
    for (size_t i = 0; i < row->input_count; i++)
        inputs[i] = BUFFER_ITEMS(&links, struct link)[i].source->path;
    row->inputs = inputs;
    json_t *shape = json_object_get(layer->settings, "batch_shape");
    shape = shape ? shape : json_object_get(layer->settings, "batch_input_shape");
    return record_shapes(&links, layer, rows, arena, error) &&
           (!span_is(layer->class_name, "InputLayer") || record_shape(row, 0, shape, arena, error));
}

static bool mark_outputs(const struct keras_config *config, struct layer *rows, struct error *error)
{
    AUTO(buffer_free) struct buffer links = {0};
    const struct keras_layer *model = &config->root;
    if (model->is_model && is_sequential(model))
        add_link(config, (struct link){.source = model}, &links);
    else
        find_links(config, model, json_object_get(model->settings, "output_layers"), &links);
    for (size_t i = 0; i < BUFFER_COUNT(&links, struct link); i++) {
        size_t row = BUFFER_ITEMS(&links, struct link)[i].source->row;
        if (row != NO_ROW)
            rows[row].output_number = (uint32_t)i + 1;
    }
    return buffer_ok(&links, error);
}

bool link_layers(const struct keras_config *config, struct layer *rows, struct arena *arena,
                 struct error *error)
{
    for (size_t i = 0; i < config->row_count; i++)
        if (!keep_going(error) || !link_row(config, config->rows[i], rows, arena, error))
            return false;
    return mark_outputs(config, rows, error) && infer_shapes(config, rows, arena, error);
}
