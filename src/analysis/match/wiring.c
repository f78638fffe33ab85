#include "analysis/match/wiring.h"

#define MOST_FOLLOWED 64 /* layers, after which it is taken to be allowed */

struct named_layer {
    struct span name; /* first, for span_search */
    const struct layer *layer;
};

void wiring_init(struct wiring *wiring, struct workspace *work, const struct layers *layers)
{
    struct named_layer *sorted = WORKSPACE_NEW(work, struct named_layer, layers->count);
    *wiring = (struct wiring){sorted, sorted ? layers->count : 0};
    for (size_t i = 0; i < wiring->count; i++)
        sorted[i] = (struct named_layer){layers->items[i].name, &layers->items[i]};
    sort_items(sorted, wiring->count, sizeof *sorted, span_order);
}

static bool has_kernel(const struct layer *layer)
{
    return span_among(layer->class_name,
                      WORDS("Dense", "EinsumDense", "Conv1D", "Conv2D", "Conv3D", "Conv2DTranspose",
                            "DepthwiseConv2D", "SeparableConv2D"));
}

/* Any other layer may be a block with a wiring of its own. */
static bool is_understood(const struct layer *layer)
{
    return layer && layer->settings &&
           (has_kernel(layer) ||
            span_among(layer->class_name, WORDS("BatchNormalization", "LayerNormalization",
                                                "Normalization", "Rescaling")));
}

static bool activates(const struct layer *layer)
{
    const char *activation = json_string_value(json_object_get(layer->settings, "activation"));
    if (has_kernel(layer) || span_is(layer->class_name, "Activation"))
        return activation && strcmp(activation, "linear") != 0;
    return span_among(layer->class_name, WORDS("ReLU", "LeakyReLU", "PReLU", "ELU", "Softmax"));
}

/* A layer that is shared by two nested models has a row in each. */
static bool is_same(const struct layer *a, const struct layer *b)
{
    return a == b ||
           (a->weight_count && b->weight_count && a->weights->tensor == b->weights->tensor);
}

static bool may_reach(const struct wiring *wiring, const struct layer *from, const struct layer *to,
                      int *followed)
{
    /* The first layer has no inputs. Those of another are not recorded. */
    if (!to->input_count)
        return !span_is(to->class_name, "InputLayer") || memchr(to->name.data, '/', to->name.size);
    for (size_t i = 0; i < to->input_count; i++) {
        const struct named_layer *input =
            span_search(to->inputs[i], wiring->layers, wiring->count, sizeof *input);
        if (!input || ++*followed > MOST_FOLLOWED)
            return true;
        if (!activates(input->layer) &&
            (is_same(input->layer, from) ||
             (!has_kernel(input->layer) && may_reach(wiring, from, input->layer, followed))))
            return true;
    }
    return false;
}

bool wiring_allows(const struct wiring *wiring, const struct layer *from, const struct layer *to)
{
    int followed = 0;
    return !is_understood(from) || !is_understood(to) || may_reach(wiring, from, to, &followed);
}
