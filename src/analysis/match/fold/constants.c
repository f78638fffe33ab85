#include "analysis/match/fold/constants.h"

#include "analysis/match/naming.h"

#define LAYERS_AT_INPUT 16
#define MOST_COLOURS 4
#define NARROWEST_HEAD 16

static bool take_rescaling(const struct layer *layer, struct constant *constant)
{
    json_t *scale = json_object_get(layer->settings, "scale");
    *constant = (struct constant){json_number_value(scale),
                                  json_number_value(json_object_get(layer->settings, "offset"))};
    return span_is(layer->class_name, "Rescaling") && json_is_number(scale);
}

size_t output_rescalings(const struct weight *kernel, const struct model_side *side,
                         struct constant *constants)
{
    const struct layers *layers = side->layers;
    const struct layer *last = layers->count ? &layers->items[layers->count - 1] : NULL;
    size_t count = last && take_rescaling(last, constants) &&
                   wiring_allows(&side->wiring, kernel->layer, last);
    const char *activation =
        kernel->layer ? json_string_value(json_object_get(kernel->layer->settings, "activation"))
                      : NULL;
    /* In Keras 2, a hard sigmoid begins with 0.2 * x + 0.5. */
    if (activation && strcmp(activation, "hard_sigmoid") == 0)
        constants[count++] = (struct constant){0.2, 0.5};
    return count;
}

static bool takes_images(const struct weight *kernel)
{
    struct shape shape = kernel->tensor->shape;
    return shape.rank == 4 && naming_of(kernel->path).job == JOB_KERNEL &&
           shape.dims[2] <= MOST_COLOURS;
}

size_t input_rescalings(const struct weight *kernel, const struct model_side *side,
                        const struct model_side *to, struct constant *constants)
{
    static const char *const arithmetic[] = {
        "TFOpLambda", "TensorFlowOpLayer", "Lambda", "TrueDivide", "Divide", NULL};
    static const struct constant of_pixels[] = {{1 / 255.0, 0}, {1 / 127.5, -1}};
    bool has_config = side->layers->count && side->layers->items[0].settings;
    bool is_hidden = !has_config && (side->has_graph || takes_images(kernel));
    size_t count = 0;
    for (size_t i = 0; i < MIN(side->layers->count, LAYERS_AT_INPUT); i++) {
        const struct layer *layer = &side->layers->items[i];
        is_hidden |= span_among(layer->class_name, arithmetic);
        if (count < MOST_CONSTANTS - COUNT_OF(of_pixels))
            count += take_rescaling(layer, &constants[count]) &&
                     wiring_allows(&side->wiring, layer, kernel->layer);
    }
    /* Where no config spells out what the model computes, only those of pixels are believed. */
    for (size_t i = 0; is_hidden && !side->is_b && to->has_graph && i < COUNT_OF(of_pixels); i++)
        constants[count++] = of_pixels[i];
    return count;
}

size_t query_scales(const struct weight *kernel, uint64_t outputs, const struct model_side *to,
                    struct constant *constants)
{
    size_t count = 0;
    if (!to->has_graph || !to->is_b ||
        !name_mentions(kernel->path, WORDS("query", "q_proj", "q_lin")))
        return 0;
    if (kernel->tensor->shape.rank == 3) {
        constants[0] = (struct constant){1 / sqrt((double)kernel->tensor->shape.dims[2])};
        return 1;
    }
    for (uint64_t width = NARROWEST_HEAD; outputs % width == 0 && count < 5; width *= 2)
        constants[count++] = (struct constant){1 / sqrt((double)width)};
    return count;
}
