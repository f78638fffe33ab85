/* A node for each layer of a config. */
#include "model/wiring/draft.h"

/* 0 if it is not known. */
static uint64_t channels_of(struct shape shape, enum channel_order order)
{
    int axis = order == CHANNELS_FIRST ? 1 : shape.rank - 1;
    return shape.rank > 2 && shape.dims[axis] > 0 ? (uint64_t)shape.dims[axis] : 0;
}

static struct feature_maps maps_after(const struct layer *layer, struct feature_maps maps)
{
    if (op_is_convolution(layer->op))
        return feature_maps_of(channels_of(layer_output(layer), layer->channel_order),
                               layer->channel_order);
    if (op_has_kernel(layer->op) || layer->handling == LAYER_POOLS_ALL)
        return (struct feature_maps){0};
    uint64_t channels = channels_of(layer_output(layer), maps.order);
    if (layer->handling == LAYER_JOINS && maps.order && channels && !maps.may_be_reshaped) {
        maps.channels = channels;
        maps.were_moved = true;
        return maps;
    }
    maps.may_be_reshaped |= channels != maps.channels;
    if (layer->handling == LAYER_MOVES_CHANNELS && maps.order == CHANNELS_FIRST) {
        maps.order = CHANNELS_LAST;
        maps.arrangement = CHANNELS_LAST;
        return maps;
    }
    if (layer->handling == LAYER_PERMUTES || layer->handling == LAYER_MOVES_CHANNELS)
        maps.arrangement |= UNNAMED_ARRANGEMENT;
    if (layer->handling != LAYER_KEEPS_ORDER)
        lose_order(&maps);
    return maps;
}

/* Its groups are runs of the flattened features, so every port has to flatten as the model does. */
static bool groups_flattened(const struct layers *layers, size_t number, struct feature_maps maps)
{
    struct shape output = layer_output(&layers->items[number]);
    return layers->items[number].op == LAYER_NORM && layers->blueprint && output.rank > 0 &&
           maps_are_flattened_to(maps, (uint64_t)output.dims[output.rank - 1]) &&
           layers->blueprint(layers, number).variety == VARIETY_GROUP_NORM;
}

static enum along along_in(const struct layer *layer, const struct tensor *tensor,
                           struct feature_maps maps)
{
    int rank = layer_output(layer).rank;
    if (layer->op != LAYER_BATCH_NORM || !layer->axis || rank <= 2)
        return ALONG_UNKNOWN;
    return along_of(maps, tensor->elements, layer->axis == -1 || layer->axis == rank - 1);
}

static bool add_node(struct wiring_draft *draft, const struct layer *layer,
                     const struct named_layer *by_name, size_t count)
{
    uint32_t number = (uint32_t)BUFFER_COUNT(&draft->nodes, struct wired_node);
    uint32_t *inputs = ARENA_NEW(draft->arena, uint32_t, layer->input_count, draft->error);
    /* Only the outermost model's input has nothing before it. Other inputs may be unrecorded. */
    bool is_start = layer->is_input && !span_contains(layer->name, "/");
    struct wired_node node = {
        .inputs = inputs,
        .input_count = (uint32_t)layer->input_count,
        .layer = number,
        .output = {.name = layer->output_number ? layer->name : SPAN(""),
                   .number = layer->output_number},
        .has_kernel = op_has_kernel(layer->op),
        .activates = layer->activation.size && (layer->op || layer->is_activation),
        .joins = layer->handling == LAYER_JOINS,
        .is_loose = layer->call_count > 1 ||
                    (layer->handling == LAYER_DOES_ANYTHING && layer->input_count > 1),
        .is_open = !layer->input_count && !is_start};
    for (size_t i = 0; inputs && i < layer->input_count; i++) {
        const struct named_layer *from =
            span_search(layer->inputs[i], by_name, count, sizeof *from);
        uint32_t source = from ? (uint32_t)from->number + 1 : NO_NODE;
        inputs[i] = source < number ? source : NO_NODE;
        node.is_open |= !inputs[i];
    }
    BUFFER_PUSH(&draft->nodes, node);
    return inputs && buffer_ok(&draft->nodes, draft->error);
}

/* A layer that two nested models share has a row in each, and only the first gets the sites.
 * A class of the user's with several weights may hold any number of layers. */
static void add_sites(struct wiring_draft *draft, const struct layer *layer, uint32_t number,
                      struct feature_maps maps)
{
    for (size_t i = 0; (layer->op || layer->weight_count == 1) && i < layer->weight_count; i++) {
        struct site *site = site_of(draft->wiring, layer->weights[i].tensor);
        site->application.along = along_in(layer, layer->weights[i].tensor, maps);
        site->direction = layer->reads_backward ? DIRECTION_BACKWARD : DIRECTION_NONE;
        site->is_shared = site->layer || layer->call_count > 1;
        if (site->layer)
            BUFFER_ITEMS(&draft->nodes, struct wired_node)[number].layer = site->layer;
        else
            site->layer = number;
    }
}

bool wire_layers(struct wiring_draft *draft, const struct layers *layers)
{
    AUTO(arena_free) struct arena scratch = {0};
    const struct named_layer *by_name = index_layers(layers, &scratch, draft->error);
    struct feature_maps *maps =
        ARENA_NEW(&scratch, struct feature_maps, layers->count + 1, draft->error);
    if (!by_name || !maps)
        return false;
    bool are_connected = layers_are_connected(layers);
    for (uint32_t number = 1; number <= layers->count; number++) {
        const struct layer *layer = &layers->items[number - 1];
        if (!add_node(draft, layer, by_name, layers->count))
            return false;
        const struct wired_node *node = &BUFFER_ITEMS(&draft->nodes, struct wired_node)[number];
        struct wired_layer wired = {.node = are_connected ? number : NO_NODE,
                                    .epsilon = layer->epsilon,
                                    .input = maps[node->input_count ? node->inputs[0] : NO_NODE]};
        for (size_t i = 1; i < node->input_count; i++)
            wired.input = maps_after_meeting(wired.input, maps[node->inputs[i]]);
        if (groups_flattened(layers, number - 1, wired.input))
            lose_order(&wired.input);
        maps[number] = maps_after(layer, wired.input);
        BUFFER_PUSH(&draft->layers, wired);
        add_sites(draft, layer, number, wired.input);
    }
    draft->wiring->is_from_config = true;
    return buffer_ok(&draft->layers, draft->error);
}
