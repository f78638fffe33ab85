#include "model/layers.h"

static void *build_layers(const void *subject, struct arena *arena, struct error *error)
{
    const struct model *model = subject;
    return (void *)model->location.format->layers(model, arena, error);
}

const struct layers *model_layers(const struct model *model, struct error *error)
{
    static const struct layers none;
    return model->location.format->layers && !model->is_unreadable
               ? memo_get(model->memo, build_layers, model, error)
               : &none;
}

const struct named_layer *index_layers(const struct layers *layers, struct arena *arena,
                                       struct error *error)
{
    struct named_layer *sorted = ARENA_NEW(arena, struct named_layer, layers->count, error);
    if (!sorted)
        return NULL;
    for (size_t i = 0; i < layers->count; i++)
        sorted[i] = (struct named_layer){.name = layers->items[i].name, .number = i};
    sort_items(sorted, layers->count, sizeof *sorted, span_order);
    return sorted;
}

void layer_print_outputs(struct buffer *out, const struct layer *layer)
{
    for (size_t i = 0; i < layer->output_count; i++) {
        buffer_add_text(out, i ? "," : "");
        shape_print(out, layer->output_shapes[i]);
    }
    buffer_add_text(out, layer->output_count ? "" : "-");
}

void layer_print_inputs(struct buffer *out, const struct layer *layer)
{
    for (size_t i = 0; i < layer->input_count; i++) {
        buffer_add_text(out, i ? "," : "");
        buffer_add_span(out, layer->inputs[i]);
    }
}

bool layers_are_connected(const struct layers *layers)
{
    size_t fed = 0;
    for (size_t i = 0; i < layers->count; i++)
        fed += layers->items[i].input_count || layers->items[i].is_input;
    return fed && fed + 1 >= layers->count;
}
