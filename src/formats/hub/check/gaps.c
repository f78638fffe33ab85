#include "formats/hub/check/gaps.h"

#include "base/escape.h"
#include "base/interrupt.h"
#include "formats/hub/check/stacks.h"

static bool is_part_of(const struct layer *layer, const struct layer *peer)
{
    if (layer->count >= peer->count || layer->has_experts != peer->has_experts)
        return false;
    for (size_t i = 0; i < layer->count; i++)
        if (!find_weight(peer, name_at(layer, i), ""))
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
        if (!find_weight(peer_at(stack, layer, i), name, ""))
            return false;
    return true;
}

/* Some layers may take keys and values from others, and have no such weights. */
static bool shares_keys(const json_t *settings)
{
    return json_object_get(settings, "attention.shared_kv_layers") ||
           json_integer_value(json_object_get(settings, "num_kv_shared_layers")) ||
           json_is_true(json_object_get(settings, "attention_k_eq_v")) ||
           json_is_true(json_object_get(settings, "use_cla"));
}

/* Of a weight that a peer has. Scales and buffers have other endings, and may be in some layers. */
static bool is_needed(const struct stack *stack, const struct layer *layer, struct span name)
{
    struct span module = name;
    if (!strip_parameter(&module))
        return false;
    if (find_weight(layer, module, ".weight") || find_weight(layer, module, ".bias"))
        return true;
    bool is_of_keys = span_contains_any(module, WORDS(".k_", ".v_", "attn_k", "attn_v"));
    if (is_of_keys && shares_keys(stack->section->settings))
        return false;
    if (!stack->section->needs_first_norm && layer->place.number == 0 &&
        span_is(module, "attn_norm"))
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
            if (find_weight(layer, name, "") || !is_needed(stack, layer, name))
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
        buffer_printf(&more, ", and %zu more", total - 1);
    problems_report(check->problems, SEVERITY_ERROR, PROBLEM_CONFIG_MISMATCH, check->path,
                    "the model of %s lacks %s%s, which layer %" PRIu64 " has%s; %s", check->path,
                    show(span_head(first.layer->items[0].path, first.layer->prefix_size)).text,
                    show(first.name).text, first.peer->place.number, buffer_text(&more),
                    check->remedy);
    return buffer_ok(&more, error);
}

bool check_gaps(const struct section_check *check, struct error *error)
{
    return check->section->weights.is_incomplete || check_each_stack(check, check_stack, error);
}
