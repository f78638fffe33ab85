/* What whole words tell of where a tensor serves. They show no order of layers. */
#include "model/names/labels.h"
#include "model/wiring/draft.h"
#include "model/words.h"

/* One module of PyTorch's holds several recurrent layers: "weight_ih_l1_reverse". */
struct named_site {
    struct span scope;
    struct span storey; /* "l1" */
    const struct tensor *tensor;
};

static int layer_order(const void *a, const void *b)
{
    int order = span_order(a, b);
    return order ? order
                 : span_compare(((const struct named_site *)a)->storey,
                                ((const struct named_site *)b)->storey);
}

static struct span storey_of(struct span name, const struct use *use)
{
    struct span part = last_part(name);
    span_strip_suffix(&part, "_reverse");
    struct span storey = span_after_last(part, '_');
    return op_is_recurrent(use->op) && span_starts_with(storey, "l") ? storey : SPAN("");
}

/* A name such as "query_key_value" tells none. */
static enum projection projection_by_name(struct span name, const struct use *use)
{
    static const enum meaning meanings[] = {[PROJECTION_QUERY] = WORD_QUERY,
                                            [PROJECTION_KEY] = WORD_KEY,
                                            [PROJECTION_VALUE] = WORD_VALUE,
                                            [PROJECTION_GATE] = WORD_GATE,
                                            [PROJECTION_UP] = WORD_UP};
    struct span part = last_part(scope_of(name));
    enum projection found = PROJECTION_NONE;
    if (use->op && use->op != LAYER_DENSE && use->op != LAYER_CONV && use->op != LAYER_ATTENTION)
        return PROJECTION_NONE;
    if (use->evidence == EVIDENCE_CONFIG && use->op != LAYER_ATTENTION)
        return PROJECTION_NONE;
    if (span_among(part, WORDS("attention_output", "attn_output", "o_proj", "out_proj")))
        return PROJECTION_OUTPUT;
    for (enum projection one = PROJECTION_QUERY; one <= PROJECTION_UP; one++) {
        if (one == PROJECTION_OUTPUT || !part_has_word(part, meanings[one]))
            continue;
        if (found)
            return PROJECTION_NONE;
        found = one;
    }
    return found;
}

/* Meta's code and llama.cpp turn neighbours, where Transformers turns the halves of a head. */
static enum rotary_order rotary_order_by_name(struct span name)
{
    struct span part = last_part(scope_of(name));
    if (span_among(part, WORDS("attn_k", "attn_q", "wk", "wq")))
        return ROTARY_NEIGHBOURS;
    return span_among(part, WORDS("k_proj", "q_proj")) ? ROTARY_HALVES : ROTARY_UNKNOWN;
}

/* Only the two scopes around a weight count: "backward_lstm/lstm_cell/kernel". */
static enum direction direction_by_name(struct span name)
{
    struct span scope = scope_of(name);
    struct span own = span_from(name, scope_of(scope_of(scope)).size);
    if (part_has_word(own, WORD_BACKWARD))
        return DIRECTION_BACKWARD;
    return part_has_word(own, WORD_FORWARD) ? DIRECTION_FORWARD : DIRECTION_NONE;
}

/* A GRU of Keras has a second bias just if it resets after its kernel, as PyTorch's always does. */
static enum reset_place reset_place_of(const struct use *use)
{
    if (use->framework == FRAMEWORK_PYTORCH)
        return RESET_AFTER;
    if (use->framework != FRAMEWORK_KERAS || use->kind != USE_BIAS || !use->axes.count)
        return RESET_UNKNOWN;
    return use->axes.of[0] == AXIS_PAIR ? RESET_AFTER : RESET_BEFORE;
}

static void add_words(struct site *site, struct span name, const struct use *use)
{
    site->projection = projection_by_name(name, use);
    site->rotary_order = rotary_order_by_name(name);
    if (!op_is_recurrent(use->op))
        return;
    if (!site->direction)
        site->direction = direction_by_name(name);
    if (use->op == LAYER_GRU)
        site->application.reset_place = reset_place_of(use);
    site->gates = convention_of(use->framework, use->op)->gates;
}

/* Returns how many of the members are of the first one's layer. */
static size_t add_layer(struct wiring_draft *draft, const struct named_site *members, size_t most)
{
    uint32_t layer = (uint32_t)BUFFER_COUNT(&draft->layers, struct wired_layer);
    bool has_backward = false;
    bool has_recurrent_kernel = false;
    size_t count = 0;
    for (; count < most && layer_order(members, &members[count]) == 0; count++) {
        const struct tensor *tensor = members[count].tensor;
        has_backward |= site_of(draft->wiring, tensor)->direction == DIRECTION_BACKWARD;
        has_recurrent_kernel |= use_of(draft->wiring->uses, tensor)->kind == USE_RECURRENT_KERNEL;
    }
    for (size_t i = 0; i < count; i++) {
        struct site *site = site_of(draft->wiring, members[i].tensor);
        site->layer = layer;
        if (has_backward && !site->direction)
            site->direction = DIRECTION_FORWARD;
        /* The cells of TF1, which have one kernel for both, each have an order of their own. */
        if (!has_recurrent_kernel)
            site->gates = NULL;
    }
    buffer_add_repeated(&draft->layers, 0, sizeof(struct wired_layer));
    return count;
}

bool wire_names(struct wiring_draft *draft, const struct model *model)
{
    AUTO(buffer_free) struct buffer loose = {0};
    const struct uses *uses = draft->wiring->uses;
    const struct tensor_label *labels = model_labels(model, draft->error);
    for (size_t i = 0; labels && i < uses->count; i++) {
        const struct tensor *tensor = uses->listed[i].tensor;
        const struct use *use = use_of(uses, tensor);
        struct site *site = site_of(draft->wiring, tensor);
        bool is_named = tensor->set == uses->tensors && labels[tensor_number(tensor)].name.size;
        struct span name = is_named ? labels[tensor_number(tensor)].name : uses->listed[i].path;
        if (!kind_is_matrix(use->kind) && !kind_is_vector(use->kind) && !use->framework)
            continue;
        if (use->evidence != EVIDENCE_GRAPH)
            add_words(site, name, use);
        struct named_site member = {
            .scope = use->layer, .storey = storey_of(name, use), .tensor = tensor};
        if (!site->layer)
            BUFFER_PUSH(&loose, member);
    }
    if (!labels || !buffer_ok(&loose, draft->error))
        return false;
    struct named_site *members = BUFFER_ITEMS(&loose, struct named_site);
    size_t count = BUFFER_COUNT(&loose, struct named_site);
    sort_items(members, count, sizeof *members, layer_order);
    for (size_t first = 0; first < count;)
        first += add_layer(draft, members + first, count - first);
    return buffer_ok(&draft->layers, draft->error);
}
