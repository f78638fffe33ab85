#include "formats/hub/check/layers.h"

#include "base/escape.h"

bool find_layer(struct span key, struct stacked_layer *layer)
{
    struct span before = SPAN("");
    struct span part;
    for (size_t at = 0; span_next_part(key, '.', &at, &part); before = part) {
        if (!span_to_decimal(part, &layer->number))
            continue;
        layer->stack = span_head(key, (size_t)(part.data - key.data));
        span_strip_suffix(&layer->stack, ".");
        layer->within = span_from(key, at);
        return span_among(
            before, WORDS("blk", "block", "blocks", "h", "layer", "layers", "transformer_blocks"));
    }
    return false;
}

/* Whether by this key it is a transformer's block or a state space model's. */
static bool is_familiar(const struct stacked_layer *layer)
{
    return span_contains_any(layer->within, WORDS("attn", "ttention", "mamba", "mixer")) &&
           !span_starts_with(layer->within, "blocks.");
}

static int layer_order(const void *a, const void *b)
{
    int order = span_order(a, b);
    return order ? order
                 : ORDER(((const struct stacked_layer *)a)->number,
                         ((const struct stacked_layer *)b)->number);
}

struct stack {
    struct span name;
    uint64_t count;
    uint64_t last;
    bool is_familiar;
};

/* Where a layer runs several times, the config also has the number that are stored. */
static bool is_repeated(struct stack stack, const json_t *settings, uint64_t stated)
{
    int64_t count = (int64_t)stack.count;
    return stated % stack.count == 0 &&
           (json_integer_value(json_object_get(settings, "num_layers")) == count ||
            is_stated_otherwise(settings, WORDS("num_layers"), count));
}

static bool has_depth(struct stack stack, const json_t *settings, uint64_t stated)
{
    /* Some saves keep layers that only predict further tokens, after the model's own. */
    uint64_t spare =
        (uint64_t)json_integer_value(json_object_get(settings, "num_nextn_predict_layers"));
    if (stack.count != stack.last + 1)
        return false;
    if (stack.count == stated || stack.count == stated + spare)
        return true;
    return !stated_size(settings, SIZE_DECODER_LAYERS).key && is_repeated(stack, settings, stated);
}

static bool report(const struct section_check *check, struct stated_size stated, struct stack stack,
                   struct error *error)
{
    AUTO(buffer_free) struct buffer text = {0};
    buffer_printf(&text, "the weights have %" PRIu64 " in %s", stack.count, show(stack.name).text);
    if (stack.count <= stack.last)
        buffer_printf(&text, ", with gaps in the numbers up to %" PRIu64, stack.last);
    report_size(check, stated, buffer_text(&text));
    return buffer_ok(&text, error);
}

static bool check_depth(const struct section_check *check, enum model_size size,
                        struct error *error)
{
    AUTO(buffer_free) struct buffer found = {0};
    const struct section *section = check->section;
    struct stated_size stated = stated_size(section->settings, size);
    for (size_t i = 0; stated.value && i < section->weights.count; i++) {
        struct span key = section->weights.items[i].path;
        struct stacked_layer layer;
        if (find_layer(key, &layer) && size_covers(section->settings, size, key))
            BUFFER_PUSH(&found, layer);
    }
    struct stacked_layer *layers = BUFFER_ITEMS(&found, struct stacked_layer);
    size_t count = BUFFER_COUNT(&found, struct stacked_layer);
    sort_items(layers, count, sizeof *layers, layer_order);

    struct stack deepest = {0};
    for (size_t first = 0, past = 0; first < count; first = past) {
        struct stack stack = {.name = layers[first].stack};
        for (; past < count && span_equal(layers[past].stack, stack.name); past++) {
            stack.count += past == first || layers[past].number != stack.last;
            stack.last = layers[past].number;
            stack.is_familiar |= is_familiar(&layers[past]);
        }
        if (has_depth(stack, section->settings, (uint64_t)stated.value))
            return true;
        if (stack.is_familiar && stack.count > deepest.count)
            deepest = stack;
    }
    return buffer_ok(&found, error) && (!deepest.count || report(check, stated, deepest, error));
}

bool check_layers(const struct section_check *check, struct error *error)
{
    if (check->section->weights.is_incomplete)
        return true;
    return check_depth(check, SIZE_LAYERS, error) && check_depth(check, SIZE_DECODER_LAYERS, error);
}
