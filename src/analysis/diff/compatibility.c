#include "analysis/diff/compatibility.h"

#include "analysis/diff/compare.h"
#include "base/escape.h"
#include "serving/compatibility.h"
#include "serving/rest.h"

static void print_tensor(struct buffer *out, const struct signature_tensor *tensor)
{
    typed_shape_print(out, tensor->dtype, tensor->shape);
    if (tensor->has_components)
        buffer_printf(out, " in %zu components", tensor->component_count);
}

/* Takes the message. */
static void add_type_change(struct details *details, enum side side, struct span key,
                            bool is_retyped, struct shape old, struct shape new)
{
    bool is_breaking = is_retyped || new_shape_breaks(side, old, new);
    details_add(details,
                (struct detail){side_name(side), key, is_retyped ? "dtype" : "shape", is_breaking});
}

/* A composite tensor has no type but those of its components. */
static void compare_components(struct details *details, enum side side,
                               const struct signature_tensor *old,
                               const struct signature_tensor *new)
{
    for (size_t i = 0; i < old->component_count; i++) {
        struct component_type was = old->component_types[i];
        struct component_type is = new->component_types[i];
        if (was.dtype == is.dtype && shape_equal(was.shape, is.shape))
            continue;
        buffer_printf(&details->message, "component %zu: ", i);
        typed_shape_print(&details->message, was.dtype, was.shape);
        buffer_add_text(&details->message, " -> ");
        typed_shape_print(&details->message, is.dtype, is.shape);
        add_type_change(details, side, old->key, was.dtype != is.dtype, was.shape, is.shape);
    }
}

static bool compare_tensor(struct details *details, enum side side,
                           const struct signature_tensor *old, const struct signature_tensor *new)
{
    const char *word = side_name(side);
    bool is_requantized;
    if (!compare_quantizations(old->quantization, new->quantization, &is_requantized,
                               details->error))
        return false;
    bool is_retyped = old->dtype != new->dtype || old->has_components != new->has_components ||
                      old->component_count != new->component_count;
    if (is_retyped || !shape_equal(old->shape, new->shape)) {
        print_tensor(&details->message, old);
        buffer_add_text(&details->message, " -> ");
        print_tensor(&details->message, new);
        add_type_change(details, side, old->key, is_retyped, old->shape, new->shape);
    }
    if (!is_retyped)
        compare_components(details, side, old, new);
    if (is_requantized && !is_retyped) {
        buffer_add_text(&details->message, "has another scale or zero point");
        details_add(details, (struct detail){word, old->key, "quantization", true});
    }
    if (old->has_default != new->has_default) {
        buffer_add_text(&details->message,
                        new->has_default ? "is now optional" : "is now required");
        details_add(details, (struct detail){word, old->key, "required", old->has_default});
    }
    return true;
}

static bool compare_side(struct details *details, enum side side, const struct signature *old,
                         const struct signature *new)
{
    const char *word = side_name(side);
    for (size_t i = 0; i < old->sides[side].count; i++) {
        const struct signature_tensor *tensor = &old->sides[side].tensors[i];
        const struct signature_tensor *other = signature_tensor(new, side, tensor->key);
        if (other && !compare_tensor(details, side, tensor, other))
            return false;
        if (!other) {
            /* Callers still send that input, or read that output. */
            buffer_add_text(&details->message, "was removed");
            details_add(details, (struct detail){word, tensor->key, "removed", true});
        }
    }
    for (size_t i = 0; i < new->sides[side].count; i++) {
        const struct signature_tensor *tensor = &new->sides[side].tensors[i];
        if (signature_tensor(old, side, tensor->key))
            continue;
        buffer_add_text(&details->message, "was added: ");
        print_tensor(&details->message, tensor);
        if (side == SIDE_OUTPUTS && has_bare_reply(old))
            buffer_add_text(&details->message, "; REST replies now name their outputs");
        details_add(details,
                    (struct detail){word, tensor->key, "added", added_tensor_breaks(side, tensor)});
    }
    return true;
}

static void compare_methods(struct details *details, const struct signature *old,
                            const struct signature *new)
{
    struct detail detail = {.side = "signature",
                            .name = old->key,
                            .change = "method",
                            .is_breaking = new_method_breaks(old, new)};
    if (!span_equal(old->method_name, new->method_name)) {
        buffer_printf(&details->message, "has the method \"%s\", and had \"%s\"",
                      show(new->method_name).text, show(old->method_name).text);
        details_add(details, detail);
    } else if (detail.is_breaking) {
        buffer_printf(&details->message, "no longer has just the keys that %s allows",
                      show(old->method_name).text);
        details_add(details, detail);
    }
}

bool compare_interfaces(struct details *details, const struct signature *old,
                        const struct signature *new)
{
    compare_methods(details, old, new);
    return compare_side(details, SIDE_INPUTS, old, new) &&
           compare_side(details, SIDE_OUTPUTS, old, new);
}

/* Some of the ways in which a signature parses keys. One key seldom has more than one. */
struct parses {
    const struct feature *items;
    size_t count;
};

static int key_order(const struct feature *a, const struct feature *b)
{
    int order = span_compare(a->input, b->input);
    order = order ? order : span_compare(a->key, b->key);
    return order ? order : ORDER(a->is_sequence, b->is_sequence);
}

static struct parses take_parses(struct parses all, size_t *at, const struct feature *like)
{
    size_t first = *at;
    while (*at < all.count && !key_order(&all.items[*at], like))
        ++*at;
    return (struct parses){*at > first ? &all.items[first] : NULL, *at - first};
}

static bool is_required(struct parses parses)
{
    for (size_t i = 0; i < parses.count; i++)
        if (parses.items[i].is_required)
            return true;
    return false;
}

static void print_feature(struct buffer *out, const struct feature *feature)
{
    buffer_printf(out, "%s ", feature_kind_name(feature->kind));
    typed_shape_print(out, feature->dtype, feature->shape);
}

static void compare_parse(struct details *details, struct parses old, const struct feature *new)
{
    bool is_breaking = true;
    for (const struct feature *was = old.items; was < old.items + old.count; was++) {
        if (was->kind == new->kind &&
            was->dtype == new->dtype &&shape_equal(was->shape, new->shape))
            return;
        is_breaking &= new_feature_breaks(was, new);
    }
    print_feature(&details->message, old.items);
    buffer_add_text(&details->message, " -> ");
    print_feature(&details->message, new);
    const char *change = old.items->dtype != new->dtype ? "dtype"
                         : old.items->kind != new->kind ? "kind"
                                                        : "shape";
    details_add(details, (struct detail){"feature", new->key, change, is_breaking});
}

static void compare_key(struct details *details, struct parses old, struct parses new)
{
    struct span key = (old.count ? old : new).items->key;
    if (!new.count) {
        buffer_add_text(&details->message, "is no longer read");
        details_add(details, (struct detail){"feature", key, "removed", false});
    } else if (!old.count) {
        buffer_printf(&details->message,
                      "was added, %s: ", is_required(new) ? "required" : "optional");
        print_feature(&details->message, new.items);
        details_add(details, (struct detail){"feature", key, "added", is_required(new)});
    } else {
        for (size_t i = 0; i < new.count; i++)
            compare_parse(details, old, &new.items[i]);
        if (is_required(old) == is_required(new))
            return;
        buffer_add_text(&details->message,
                        is_required(new) ? "is now required" : "is now optional");
        details_add(details, (struct detail){"feature", key, "required", is_required(new)});
    }
}

/* An input that took any string does not if it is parsed, and the other way round it is used for
 * something else. */
static void compare_parsed_inputs(struct details *details, const struct needs *parsing,
                                  const struct needs *other, const char *message)
{
    for (size_t i = 0; i < parsing->feature_count; i++) {
        struct span input = parsing->features[i].input;
        if ((i && span_equal(input, parsing->features[i - 1].input)) ||
            (other->feature_count &&
             span_search(input, other->features, other->feature_count, sizeof *other->features)))
            continue;
        buffer_add_text(&details->message, message);
        details_add(details, (struct detail){"input", input, "parsing", true});
    }
}

static void compare_keys(struct details *details, struct parses old, struct parses new)
{
    for (size_t a = 0, b = 0; a < old.count || b < new.count;) {
        bool old_is_next =
            b == new.count || (a < old.count && key_order(&old.items[a], &new.items[b]) < 0);
        const struct feature *next = old_is_next ? &old.items[a] : &new.items[b];
        struct parses was = take_parses(old, &a, next);
        struct parses is = take_parses(new, &b, next);
        if (next->key.size)
            compare_key(details, was, is);
    }
}

void compare_features(struct details *details, const struct needs *old, const struct needs *new)
{
    compare_parsed_inputs(details, old, new, "is no longer parsed as tf.Example");
    compare_parsed_inputs(details, new, old, "is now parsed as tf.Example");
    compare_keys(details, (struct parses){old->features, old->feature_count},
                 (struct parses){new->features, new->feature_count});
    compare_keys(details, (struct parses){old->inner_features, old->inner_feature_count},
                 (struct parses){new->inner_features, new->inner_feature_count});
}
