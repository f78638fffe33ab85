#include "tool/diff.h"

#include "base/escape.h"
#include "base/limits.h"
#include "base/real.h"
#include "view/json.h"

#include <inttypes.h>
#include <math.h>

static const char *const change_names[] = {
    [CHANGE_NONE] = "equal",      [CHANGE_ADDED] = "added",           [CHANGE_REMOVED] = "removed",
    [CHANGE_DTYPE] = "dtype",     [CHANGE_SHAPE] = "shape",           [CHANGE_VALUES] = "changed",
    [CHANGE_RENAMED] = "renamed", [CHANGE_UNREADABLE] = "unreadable",
};

/* An element's index is printed as a shape is. */
static struct shape index_of(const struct tensor *tensor, uint64_t element, int64_t *index)
{
    shape_unravel(tensor->shape, element, index);
    return (struct shape){index, tensor->shape.rank};
}

static void print_type(struct buffer *out, const char *before, const struct tensor *tensor)
{
    buffer_printf(out, "%s%s ", before, dtype_name(tensor->dtype).text);
    shape_print(out, tensor->shape);
}

static void print_place(struct buffer *out, const struct tensor *tensor, uint64_t element)
{
    int64_t index[LIMIT_RANK];
    if (tensor->shape.rank) {
        buffer_add_text(out, " at ");
        shape_print(out, index_of(tensor, element, index));
    }
}

static void print_difference(struct buffer *out, const struct pair *pair)
{
    const struct tensor *tensor = pair->a.tensor;
    const struct difference *difference = &pair->difference;
    if (!pair->is_measured) {
        buffer_add_text(out, "  checksums differ");
        return;
    }
    buffer_printf(out, "  %" PRIu64 " of %" PRIu64 " differ%s", difference->differing,
                  tensor->elements, difference->differing == 1 ? "s" : "");
    if (!has_distances(tensor)) {
        buffer_add_text(out, tensor->shape.rank ? ", the first" : "");
        print_place(out, tensor, difference->absolute_at);
        return;
    }
    buffer_printf(out, ", max abs %s", real_format(difference->max_absolute, 'g', 6).text);
    print_place(out, tensor, difference->absolute_at);
    buffer_printf(out, ", max rel %s", real_format(difference->max_relative, 'g', 6).text);
    print_place(out, tensor, difference->relative_at);
}

static void print_pair(struct buffer *out, const struct pair *pair)
{
    const struct tensor *a = pair->a.tensor;
    const struct tensor *b = pair->b.tensor;
    bool types_differ = pair->change == CHANGE_DTYPE || pair->change == CHANGE_SHAPE;
    buffer_printf(out, "%-10s %s", change_names[pair->change], pair_path(pair).data);
    if (a && b && !span_equal(pair->a.path, pair->b.path))
        buffer_printf(out, " -> %s", pair->b.path.data);
    if (a && (!b || types_differ))
        print_type(out, "  ", a);
    if (b && (!a || types_differ))
        print_type(out, a ? " -> " : "  ", b);
    if (a && pair->change == CHANGE_VALUES)
        print_difference(out, pair);
    buffer_add_char(out, '\n');
}

void print_comparison(struct buffer *out, const struct comparison *comparison)
{
    for (size_t i = 0; i < BUFFER_COUNT(&comparison->pairs, struct pair); i++)
        if (BUFFER_ITEMS(&comparison->pairs, struct pair)[i].change != CHANGE_NONE)
            print_pair(out, &BUFFER_ITEMS(&comparison->pairs, struct pair)[i]);
    for (size_t i = 0; i < BUFFER_COUNT(&comparison->signature_changes, struct signature_change);
         i++) {
        const struct signature_change *change =
            &BUFFER_ITEMS(&comparison->signature_changes, struct signature_change)[i];
        buffer_printf(out, "%-10s signature %s%s%s\n", change_names[change->change],
                      show(change->key).text, *change->detail ? "  " : "", change->detail);
    }
}

/* JSON has no infinity. */
static json_t *json_distance(bool is_known, double distance)
{
    return is_known && isfinite(distance) ? json_real(distance) : json_null();
}

static json_t *json_side(const struct tensor_path *side)
{
    if (!side->tensor)
        return json_null();
    return json_pack("{so ss so}", "path", json_name(side->path), "dtype",
                     dtype_name(side->tensor->dtype).text, "shape",
                     json_shape(side->tensor->shape));
}

static json_t *json_pair(const struct pair *pair)
{
    const struct difference *difference = &pair->difference;
    bool differs = pair->is_measured && difference->differing;
    bool has_size = differs && has_distances(pair->a.tensor);
    int64_t index[LIMIT_RANK];
    json_t *at = differs ? json_shape(index_of(pair->a.tensor, difference->absolute_at, index))
                         : json_null();
    json_t *relative_at = has_size
                              ? json_shape(index_of(pair->a.tensor, difference->relative_at, index))
                              : json_null();
    return json_pack("{so ss so so so so so so so}", "path", json_name(pair_path(pair)), "change",
                     change_names[pair->change], "differing",
                     pair->is_measured ? json_integer((json_int_t)difference->differing)
                                       : json_null(),
                     "max_abs", json_distance(has_size, difference->max_absolute), "max_rel",
                     json_distance(has_size, difference->max_relative), "at", at, "max_rel_at",
                     relative_at, "a", json_side(&pair->a), "b", json_side(&pair->b));
}

bool print_comparison_as_json(struct buffer *out, const struct comparison *comparison, bool equal,
                              struct error *error)
{
    json_t *tensors = json_array();
    json_t *changes = json_array();
    for (size_t i = 0; i < BUFFER_COUNT(&comparison->pairs, struct pair); i++)
        if (BUFFER_ITEMS(&comparison->pairs, struct pair)[i].change != CHANGE_NONE)
            tensors = json_with_item(tensors,
                                     json_pair(&BUFFER_ITEMS(&comparison->pairs, struct pair)[i]));
    for (size_t i = 0; i < BUFFER_COUNT(&comparison->signature_changes, struct signature_change);
         i++) {
        const struct signature_change *change =
            &BUFFER_ITEMS(&comparison->signature_changes, struct signature_change)[i];
        changes = json_with_item(changes, json_pack("{so ss}", "key", json_name(change->key),
                                                    "change", change_names[change->change]));
    }
    return json_print(
        out, json_pack("{sb so so}", "equal", equal, "tensors", tensors, "signatures", changes),
        error);
}
