#include "formats/hub/check/odd_shapes.h"

#include "base/escape.h"
#include "base/interrupt.h"
#include "formats/hub/check/stacks.h"

#define FEWEST_WEIGHTS 4 /* of a block, as against a step of a head that narrows */

/* What the like layers have in the place of a weight. */
struct oddity {
    const struct tensor_path *entry; /* NULL unless they all have one other shape */
    const struct tensor *usual;
    uint64_t peer; /* the number of a layer that has that */
    size_t before; /* the like layers that have it, on either side */
    size_t after;
};

/* Each layer may pack its integers in its own way. */
static bool shows_shape(const struct tensor *tensor)
{
    return tensor && !tensor->undecoded && tensor_dtype(tensor)->kind == KIND_FLOAT;
}

static struct oddity compare_weight(const struct stack *stack, const struct layer *layer, size_t at)
{
    struct oddity odd = {0};
    const struct tensor *own = layer->items[at].tensor;
    for (size_t i = 0; shows_shape(own) && i < peer_count(stack); i++) {
        const struct layer *peer = peer_at(stack, layer, i);
        const struct tensor *other = find_weight(peer, name_at(layer, at), "");
        if (!shows_shape(other))
            continue;
        if (shape_equal(other->shape, own->shape))
            return (struct oddity){0};
        if (is_stated_to_differ(stack, layer, peer))
            continue;
        if (odd.usual && !shape_equal(other->shape, odd.usual->shape))
            return (struct oddity){0};
        odd.entry = &layer->items[at];
        odd.usual = other;
        odd.peer = peer->place.number;
        odd.before += odd.peer < layer->place.number;
        odd.after += odd.peer > layer->place.number;
    }
    return odd;
}

/* The first and the last layer may be built to another width, but then several weights show it. */
static struct oddity find_oddity(const struct stack *stack, const struct layer *layer)
{
    struct oddity at_end = {0};
    size_t count = 0;
    for (size_t i = 0; i < layer->count; i++) {
        struct span module = name_at(layer, i);
        if (!strip_parameter(&module))
            continue;
        struct oddity odd = compare_weight(stack, layer, i);
        if (!odd.entry)
            continue;
        bool is_usual = is_usual_module(module);
        if (odd.before && odd.after && (is_usual || odd.before + odd.after >= FEWEST_ALIKE))
            return odd;
        if (is_usual)
            at_end = odd;
        count++;
    }
    return count == 1 && layer->count >= FEWEST_WEIGHTS ? at_end : (struct oddity){0};
}

static bool report(const struct section_check *check, struct oddity odd, struct error *error)
{
    AUTO(buffer_free) struct buffer text = {0};
    shape_print(&text, odd.entry->tensor->shape);
    buffer_printf(&text, ", where layer %" PRIu64 " has ", odd.peer);
    shape_print(&text, odd.usual->shape);
    problems_report(check->problems, SEVERITY_ERROR, PROBLEM_CONFIG_MISMATCH, check->path,
                    "the model of %s has %s of the shape %s; take all the weights from one model",
                    check->path, show(odd.entry->path).text, buffer_text(&text));
    return buffer_ok(&text, error);
}

static bool check_stack(const struct section_check *check, const struct stack *stack,
                        struct error *error)
{
    for (size_t i = 0; i < stack->count; i++) {
        if (!keep_going(error))
            return false;
        struct oddity odd = find_oddity(stack, &stack->layers[i]);
        if (odd.entry)
            return report(check, odd, error);
    }
    return true;
}

bool check_odd_shapes(const struct section_check *check, struct error *error)
{
    const struct section *section = check->section;
    /* These give single layers sizes of their own, by number. */
    if (json_object_size(json_object_get(section->settings, "pruned_heads")) ||
        json_object_size(json_object_get(section->settings, "per_layer_config")))
        return true;
    return section->weights.is_incomplete || check_each_stack(check, check_stack, error);
}
