#include "tool/diff.h"

#include "base/escape.h"

static void describe_tensor(struct buffer *out, const struct signature_tensor *tensor)
{
    if (!tensor) {
        buffer_add_text(out, "none");
        return;
    }
    buffer_printf(out, "%s ", dtype_name(tensor->dtype).text);
    shape_print(out, tensor->shape);
    for (size_t i = 0; i < (tensor->has_components ? tensor->component_count : 1); i++)
        buffer_printf(out, " %s",
                      show(tensor->has_components ? tensor->components[i] : tensor->name).text);
}

static bool same_tensor(const struct signature_tensor *a, const struct signature_tensor *b)
{
    bool same = a && b && a->dtype == b->dtype && shape_equal(a->shape, b->shape) &&
                span_equal(a->name, b->name) && a->component_count == b->component_count;
    for (size_t i = 0; same && i < a->component_count; i++)
        same = span_equal(a->components[i], b->components[i]);
    return same;
}

static const struct signature_tensor *find_tensor(const struct signature *signature, size_t side,
                                                  struct span key)
{
    return span_search(key, signature->sides[side].tensors, signature->sides[side].count,
                       sizeof(struct signature_tensor));
}

static void describe_change(struct buffer *out, size_t side, struct span key,
                            const struct signature_tensor *a, const struct signature_tensor *b)
{
    if (same_tensor(a, b))
        return;
    buffer_printf(out, "%s%s %s: ", out->size ? "; " : "", side == SIDE_INPUTS ? "input" : "output",
                  show(key).text);
    describe_tensor(out, a);
    buffer_add_text(out, " -> ");
    describe_tensor(out, b);
}

/* Leaves `out` empty if they are the same. */
static void describe_changes(struct buffer *out, const struct signature *a,
                             const struct signature *b)
{
    if (!span_equal(a->method_name, b->method_name))
        buffer_printf(out, "method: %s -> %s", show(a->method_name).text,
                      show(b->method_name).text);
    for (size_t side = 0; side < 2; side++) {
        for (size_t i = 0; i < a->sides[side].count; i++) {
            const struct signature_tensor *tensor = &a->sides[side].tensors[i];
            describe_change(out, side, tensor->key, tensor, find_tensor(b, side, tensor->key));
        }
        for (size_t i = 0; i < b->sides[side].count; i++) {
            const struct signature_tensor *tensor = &b->sides[side].tensors[i];
            if (!find_tensor(a, side, tensor->key))
                describe_change(out, side, tensor->key, NULL, tensor);
        }
    }
}

/* A checkpoint or a frozen graph cannot have signatures, so it has not lost them either. */
static bool could_have_signatures(const struct model *model)
{
    return model->default_graph && (model->default_graph->signature_count ||
                                    model->graphs.content.kind == CONTENT_SAVED_MODEL);
}

bool compare_signatures(struct comparison *comparison, struct error *error)
{
    if (!could_have_signatures(comparison->a) || !could_have_signatures(comparison->b))
        return true;
    const struct meta_graph *a = comparison->a->default_graph;
    const struct meta_graph *b = comparison->b->default_graph;
    struct buffer *changes = &comparison->signature_changes;
    for (size_t i = 0; i < a->signature_count; i++) {
        AUTO(buffer_free) struct buffer detail = {0};
        const struct signature *other = meta_graph_signature(b, a->signatures[i].key);
        if (other)
            describe_changes(&detail, &a->signatures[i], other);
        struct signature_change change = {
            a->signatures[i].key, other ? CHANGE_VALUES : CHANGE_REMOVED,
            arena_copy(&comparison->arena, buffer_span(&detail), error)};
        if (!change.detail || !buffer_ok(&detail, error))
            return false;
        if (!other || detail.size)
            BUFFER_PUSH(changes, change);
    }
    for (size_t i = 0; i < b->signature_count; i++) {
        struct signature_change change = {b->signatures[i].key, CHANGE_ADDED, ""};
        if (!meta_graph_signature(a, change.key))
            BUFFER_PUSH(changes, change);
    }
    sort_items(changes->data, BUFFER_COUNT(changes, struct signature_change),
               sizeof(struct signature_change), span_order);
    return buffer_ok(changes, error);
}
