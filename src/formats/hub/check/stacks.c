#include "formats/hub/check/stacks.h"

#define MOST_PEERS 128 /* that a layer is compared with */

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

/* The same under the names that GGUF gives them. */
static const char *const usual_in_gguf[] = {"attn_k",
                                            "attn_k_norm",
                                            "attn_norm",
                                            "attn_output",
                                            "attn_q",
                                            "attn_q_norm",
                                            "attn_qkv",
                                            "attn_v",
                                            "ffn_down",
                                            "ffn_down_exps",
                                            "ffn_gate",
                                            "ffn_gate_exps",
                                            "ffn_gate_inp",
                                            "ffn_norm",
                                            "ffn_up",
                                            "ffn_up_exps",
                                            "post_attention_norm",
                                            "post_ffw_norm",
                                            NULL};

/* Experts are numbered, and so are the parts of T5's blocks. Other numbers are those of the blocks
 * of a stage, and stages differ in depth. */
bool is_usual_module(struct span module)
{
    if (span_among(module, usual_in_gguf))
        return true;
    bool may_be_numbered =
        span_contains_any(module, WORDS("experts.", "Attention.", "DenseReluDense."));
    struct span part;
    uint64_t number;
    for (size_t at = 0; span_next_part(module, '.', &at, &part);)
        if (span_to_decimal(part, &number) ? !may_be_numbered : !span_among(part, usual_modules))
            return false;
    return true;
}

const struct tensor *find_weight(const struct layer *layer, struct span start, const char *ending)
{
    size_t low = 0;
    for (size_t high = layer->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        struct span name = name_at(layer, middle);
        int order = span_compare(span_head(name, start.size), start);
        if (!order)
            order = span_compare(span_from(name, start.size), span_of(ending));
        if (!order)
            return layer->items[middle].tensor;
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

size_t peer_count(const struct stack *stack)
{
    return MIN(stack->count - 1, MOST_PEERS);
}

const struct layer *peer_at(const struct stack *stack, const struct layer *layer, size_t i)
{
    return &stack->layers[((size_t)(layer - stack->layers) + 1 + i) % stack->count];
}

bool is_stated_to_differ(const struct stack *stack, const struct layer *a, const struct layer *b)
{
    json_t *object = (json_t *)stack->section->settings;
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        const json_t *list = json_object_iter_value(at);
        size_t size = json_array_size(list);
        if (size && (size == stack->count || size == stack->section->list_size) &&
            !json_equal(json_array_get(list, a->place.number),
                        json_array_get(list, b->place.number)))
            return true;
    }
    return false;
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
            layer.has_experts |= span_contains_any(name_at(&layer, i), WORDS("experts.", "_exps."));
        BUFFER_PUSH(layers, layer);
    }
}

bool check_each_stack(const struct section_check *check, stack_rule *rule, struct error *error)
{
    AUTO(buffer_free) struct buffer list = {0};
    list_layers(&list, check->section->weights);
    const struct layer *layers = BUFFER_ITEMS(&list, struct layer);
    size_t count = BUFFER_COUNT(&list, struct layer);
    for (size_t first = 0, past = 0; first < count; first = past) {
        while (past < count && span_equal(layers[past].place.stack, layers[first].place.stack))
            past++;
        struct stack stack = {
            .section = check->section, .layers = layers + first, .count = past - first};
        if (!rule(check, &stack, error))
            return false;
    }
    return buffer_ok(&list, error);
}
