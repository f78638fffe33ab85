/* A box for each of a model's layers. */
#include "model/diagram/sketch.h"
#include "model/layers.h"

struct named_box {
    struct span name;
    uint32_t box;
};

/* "query/kernel" says more than "kernel", but "lstm_cell/kernel" does not. */
static struct span label_of(const struct layer_weight *weight)
{
    bool is_plain = weight->kind && weight->op != LAYER_ATTENTION;
    return is_plain ? span_of(use_kind_name(weight->kind)) : weight->name;
}

static uint32_t add_layer(struct sketch *sketch, const struct layer *layer, struct buffer *text)
{
    struct box box = {.kind = layer->is_input       ? BOX_INPUT
                              : layer->weight_count ? BOX_LAYER
                                                    : BOX_PLAIN,
                      .op = layer->op,
                      .title = layer->is_input ? layer->name : layer->class_name,
                      .name = layer->is_input ? SPAN("") : layer->name,
                      .activation = layer->activation,
                      .gives_output = layer->output_number};
    box.gates = convention_of(FRAMEWORK_KERAS, box.op)->gates;
    if (layer->output_count)
        layer_print_outputs(text, layer);
    box.type = sketch_keep(sketch, text);
    uint32_t number = sketch_add(sketch, box);
    sketch_at(sketch, number)->is_trailer = layer->is_activation;
    for (size_t i = 0; i < layer->weight_count; i++) {
        const struct layer_weight *weight = &layer->weights[i];
        uint64_t rank = weight->kind;
        sketch_add_weight(
            sketch, number, rank << 32 | i,
            (struct box_weight){.label = label_of(weight), .shape = weight->tensor->shape});
    }
    return number;
}

bool sketch_layers(struct sketch *sketch, const struct model *model)
{
    AUTO(arena_free) struct arena scratch = {0};
    AUTO(buffer_free) struct buffer text = {0};
    const struct layers *layers = model_layers(model, sketch->error);
    struct named_box *boxes =
        layers ? ARENA_NEW(&scratch, struct named_box, layers->count, sketch->error) : NULL;
    if (!boxes)
        return false;
    for (size_t i = 0; i < layers->count; i++)
        boxes[i] = (struct named_box){.name = layers->items[i].name,
                                      .box = add_layer(sketch, &layers->items[i], &text)};
    if (!buffer_ok(&sketch->drafts, sketch->error))
        return false;
    sort_items(boxes, layers->count, sizeof *boxes, span_order);
    for (uint32_t i = 0; i < layers->count; i++) {
        const struct layer *layer = &layers->items[i];
        for (size_t n = 0; n < layer->input_count; n++) {
            const struct named_box *from =
                span_search(layer->inputs[n], boxes, layers->count, sizeof *boxes);
            /* The input of a nested model is only where the outer one goes on. */
            if (from && layer->is_input && layer->input_count == 1)
                sketch_merge(sketch, i + 1, from->box);
            else if (from)
                sketch_connect(sketch, from->box, i + 1);
        }
    }
    return true;
}
