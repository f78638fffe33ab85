#include "formats/hub/check/gaps.h"

#include "base/escape.h"
#include "base/interrupt.h"
#include "formats/hub/check/layers.h"

#define MOST_PEERS 128 /* that a layer is compared with */
#define FEWEST_ALIKE 3 /* other layers, to show that a weight of an unfamiliar name is the rule */

/* The scopes and modules that every block of a transformer has if one has. Any other may belong to
 * only some: a cross-attention, a table of positions, the norm before the first attention. */
static const char *const usual_modules[] = {"DenseReluDense",
                                            "EncDecAttention",
                                            "LayerNorm",
                                            "SelfAttention",
                                            "attention",
                                            "attn",
                                            "block_sparse_moe",
                                            "c_attn",
                                            "c_fc",
                                            "c_proj",
                                            "dense",
                                            "dense_4h_to_h",
                                            "dense_h_to_4h",
                                            "down_proj",
                                            "experts",
                                            "fc1",
                                            "fc2",
                                            "feed_forward",
                                            "final_layer_norm",
                                            "gate",
                                            "gate_proj",
                                            "gate_up_proj",
                                            "input_layernorm",
                                            "intermediate",
                                            "k",
                                            "k_norm",
                                            "k_proj",
                                            "key",
                                            "layer",
                                            "layer_norm",
                                            "layer_norm1",
                                            "layer_norm2",
                                            "layernorm_after",
                                            "layernorm_before",
                                            "ln_1",
                                            "ln_2",
                                            "mlp",
                                            "o",
                                            "o_proj",
                                            "out_proj",
                                            "output",
                                            "post_attention_layernorm",
                                            "post_feedforward_layernorm",
                                            "pre_feedforward_layernorm",
                                            "q",
                                            "q_norm",
                                            "q_proj",
                                            "qkv_proj",
                                            "query",
                                            "query_key_value",
                                            "self",
                                            "self_attention",
                                            "self_attn",
                                            "self_attn_layer_norm",
                                            "up_proj",
                                            "v",
                                            "v_proj",
                                            "value",
                                            "w1",
                                            "w2",
                                            "w3",
                                            "wi",
                                            "wi_0",
                                            "wi_1",
                                            "wo",
                                            NULL};

/* A run of the section's weights. */
struct layer {
    struct stacked_layer place;
    const struct tensor_path *items;
    size_t count;
    size_t prefix_size; /* of "model.layers.7." */
    bool has_experts;
};

struct stack {
    const json_t *settings;
    const struct layer *layers;
    size_t count;
    bool shares_keys; /* some layers take keys and values from others, and have no such weights */
};

static struct span name_at(const struct layer *layer, size_t i)
{
    return span_from(layer->items[i].path, layer->prefix_size);
}

/* Whether the layer has a weight whose name is `start` and then `ending`. */
static bool has_weight(const struct layer *layer, struct span start, const char *ending)
{
    size_t low = 0;
    for (size_t high = layer->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        struct span name = name_at(layer, middle);
        int order = span_compare(span_head(name, start.size), start);
        if (!order)
            order = span_compare(span_from(name, start.size), span_of(ending));
        if (!order)
            return true;
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return false;
}

static size_t peer_count(const struct stack *stack)
{
    return MIN(stack->count - 1, MOST_PEERS);
}

static const struct layer *peer_at(const struct stack *stack, const struct layer *layer, size_t i)
{
    return &stack->layers[((size_t)(layer - stack->layers) + 1 + i) % stack->count];
}

/* A hybrid's config has lists with an entry for each layer, such as layer_types. */
static bool is_stated_to_differ(const struct stack *stack, const struct layer *a,
                                const struct layer *b)
{
    json_t *object = (json_t *)stack->settings;
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        const json_t *list = json_object_iter_value(at);
        if (json_array_size(list) == stack->count &&
            !json_equal(json_array_get(list, a->place.number),
                        json_array_get(list, b->place.number)))
            return true;
    }
    return false;
}

static bool is_part_of(const struct layer *layer, const struct layer *peer)
{
    if (layer->count >= peer->count || layer->has_experts != peer->has_experts)
        return false;
    for (size_t i = 0; i < layer->count; i++)
        if (!has_weight(peer, name_at(layer, i), ""))
            return false;
    return true;
}

/* Experts are numbered, and so are the parts of T5's blocks. Other numbers are those of the blocks
 * of a stage, and stages differ in depth. */
static bool is_usual_module(struct span module)
{
    bool may_be_numbered =
        span_contains_any(module, WORDS("experts.", "Attention.", "DenseReluDense."));
    struct span part;
    uint64_t number;
    for (size_t at = 0; span_next_part(module, '.', &at, &part);)
        if (span_to_decimal(part, &number) ? !may_be_numbered : !span_among(part, usual_modules))
            return false;
    return true;
}

/* The first and the last layer often do without something. */
static bool is_only_exception(const struct stack *stack, const struct layer *layer,
                              struct span name)
{
    uint64_t number = layer->place.number;
    if (number == 0 || number + 1 >= stack->count || peer_count(stack) < FEWEST_ALIKE)
        return false;
    for (size_t i = 0; i < peer_count(stack); i++)
        if (!has_weight(peer_at(stack, layer, i), name, ""))
            return false;
    return true;
}

/* Of a weight that a peer has. Scales and buffers have other endings, and may be in some layers. */
static bool is_needed(const struct stack *stack, const struct layer *layer, struct span name)
{
    struct span module = name;
    if (!span_strip_suffix(&module, ".weight") && !span_strip_suffix(&module, ".bias"))
        return false;
    if (has_weight(layer, module, ".weight") || has_weight(layer, module, ".bias"))
        return true;
    if (stack->shares_keys && span_contains_any(module, WORDS(".k_", ".v_")))
        return false;
    return is_usual_module(module) || is_only_exception(stack, layer, name);
}

struct gap {
    const struct layer *layer;
    const struct layer *peer;
    struct span name; /* of the first weight that the layer lacks */
    size_t count;     /* of all that it lacks */
};

static struct gap find_gap(const struct stack *stack, const struct layer *layer)
{
    struct gap gap = {.layer = layer};
    for (size_t i = 0; i < peer_count(stack) && !gap.count; i++) {
        gap.peer = peer_at(stack, layer, i);
        if (!is_part_of(layer, gap.peer) || is_stated_to_differ(stack, layer, gap.peer))
            continue;
        for (size_t at = 0; at < gap.peer->count; at++) {
            struct span name = name_at(gap.peer, at);
            if (has_weight(layer, name, "") || !is_needed(stack, layer, name))
                continue;
            if (!gap.count)
                gap.name = name;
            gap.count++;
        }
    }
    return gap;
}

static bool check_stack(const struct section_check *check, const struct stack *stack,
                        struct error *error)
{
    struct gap first = {0};
    size_t total = 0;
    for (size_t i = 0; i < stack->count; i++) {
        if (!keep_going(error))
            return false;
        struct gap gap = find_gap(stack, &stack->layers[i]);
        if (!total)
            first = gap;
        total += gap.count;
    }
    if (!total)
        return true;
    AUTO(buffer_free) struct buffer more = {0};
    if (total > 1)
        buffer_printf(&more, ", as would %zu more", total - 1);
    problems_report(check->problems, SEVERITY_ERROR, PROBLEM_CONFIG_MISMATCH, check->path,
                    "the model of %s lacks %s%s, which layer %" PRIu64
                    " has, so that would be random%s; save the whole model again",
                    check->path,
                    show(span_head(first.layer->items[0].path, first.layer->prefix_size)).text,
                    show(first.name).text, first.peer->place.number, buffer_text(&more));
    return buffer_ok(&more, error);
}

/* The keys are sorted, so those of a layer lie together, and so do the layers of a stack. */
static void list_layers(struct buffer *layers, struct stored_weights weights)
{
    for (size_t first = 0, past = 1; first < weights.count; first = past++) {
        struct span key = weights.items[first].path;
        struct layer layer = {.items = &weights.items[first]};
        if (!find_layer(key, &layer.place) || !layer.place.within.size)
            continue;
        layer.prefix_size = key.size - layer.place.within.size;
        while (past < weights.count &&
               span_has_prefix(weights.items[past].path, span_head(key, layer.prefix_size)))
            past++;
        layer.count = past - first;
        for (size_t i = 0; i < layer.count; i++)
            layer.has_experts |= span_contains(name_at(&layer, i), "experts.");
        BUFFER_PUSH(layers, layer);
    }
}

static bool shares_keys(const json_t *settings)
{
    return json_integer_value(json_object_get(settings, "num_kv_shared_layers")) ||
           json_is_true(json_object_get(settings, "attention_k_eq_v")) ||
           json_is_true(json_object_get(settings, "use_cla"));
}

bool check_gaps(const struct section_check *check, struct error *error)
{
    const struct section *section = check->section;
    if (section->weights.is_incomplete)
        return true;
    AUTO(buffer_free) struct buffer list = {0};
    list_layers(&list, section->weights);
    const struct layer *layers = BUFFER_ITEMS(&list, struct layer);
    size_t count = BUFFER_COUNT(&list, struct layer);
    for (size_t first = 0, past = 0; first < count; first = past) {
        while (past < count && span_equal(layers[past].place.stack, layers[first].place.stack))
            past++;
        struct stack stack = {.settings = section->settings,
                              .layers = layers + first,
                              .count = past - first,
                              .shares_keys = shares_keys(section->settings)};
        if (!check_stack(check, &stack, error))
            return false;
    }
    return buffer_ok(&list, error);
}
