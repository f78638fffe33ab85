#include "tool/diff_report.h"

#include "analysis/diff/aspects.h"
#include "base/escape.h"
#include "base/limits.h"
#include "base/real.h"
#include "model/json.h"
#include "tensor/quantization.h"
#include "tool/diff_signatures.h"

#include <inttypes.h>
#include <math.h>

/* An element's index is printed as a shape is. */
static struct shape index_of(const struct tensor *tensor, uint64_t element, int64_t *index)
{
    shape_unravel(tensor->shape, element, index);
    return (struct shape){index, tensor->shape.rank};
}

static void print_type(struct buffer *out, const char *before, const struct tensor *tensor)
{
    buffer_add_text(out, before);
    typed_shape_print(out, tensor->dtype, tensor->shape);
}

static void print_place(struct buffer *out, const struct tensor *tensor, uint64_t element)
{
    int64_t index[LIMIT_RANK];
    if (tensor->shape.rank) {
        buffer_add_text(out, " at ");
        shape_print(out, index_of(tensor, element, index));
    }
}

static void print_count(struct buffer *out, uint64_t count, const char *what)
{
    if (count)
        buffer_printf(out, ", %" PRIu64 " %s", count, what);
}

static void print_elements(struct buffer *out, const struct tensor *tensor,
                           const struct difference *difference)
{
    uint64_t not_finite = difference->new_nan + difference->new_inf + difference->mended;
    buffer_printf(out, "%" PRIu64 " of %" PRIu64 " differ%s", difference->differing,
                  tensor->elements, difference->differing == 1 ? "s" : "");
    if (!difference->differing)
        return;
    print_count(out, difference->new_nan, "new NaN");
    print_count(out, difference->new_inf, "new Inf");
    print_count(out, difference->mended, "no longer NaN or Inf");
    if (not_finite || !has_distances(tensor)) {
        buffer_add_text(out, tensor->shape.rank && not_finite != 1 ? ", the first" : "");
        print_place(out, tensor, difference->absolute_at);
        return;
    }
    buffer_printf(out, ", max abs %s", real_format(difference->max_absolute, 'g', 6).text);
    print_place(out, tensor, difference->absolute_at);
    buffer_printf(out, ", max rel %s", real_format(difference->max_relative, 'g', 6).text);
    print_place(out, tensor, difference->relative_at);
}

static void print_difference(struct buffer *out, const struct tensor *tensor,
                             const struct difference *difference)
{
    print_elements(out, tensor, difference);
    if (isinf(difference->drift))
        buffer_add_text(out, ", was all zeros");
    else if (!isnan(difference->drift))
        buffer_printf(out, ", drift %s", real_format(difference->drift, 'g', 3).text);
    if (!isnan(difference->cosine))
        buffer_printf(out, ", cosine %s", real_format(difference->cosine, 'g', 6).text);
}

static void print_quantization(struct buffer *out, const struct quantization *quantization)
{
    struct error ignored; /* they have just been compared */
    double scale;
    double zero_point;
    if (!quantization)
        buffer_add_text(out, "none");
    else if (quantization->count == 1 &&
             quantization_scales(quantization, 0, 1, &scale, &ignored) &&
             quantization_zero_points(quantization, 0, 1, &zero_point, &ignored))
        buffer_printf(out, "scale %s zero point %s", real_format(scale, 'g', 9).text,
                      real_format(zero_point, 'g', 10).text);
    else
        buffer_printf(out, "%zu scales along axis %d", quantization->count, quantization->axis);
    if (quantization && quantization->offset != 0)
        buffer_printf(out, " offset %s", real_format(quantization->offset, 'g', 9).text);
}

/* Its path, and its name unless that says no more. */
static void print_side(struct buffer *out, const struct diff *diff, const struct tensor_path *side,
                       struct span known_name)
{
    struct span name = diff_name_of(diff, side);
    buffer_add_span(out, side->path);
    if (name.size && !span_equal(name, side->path) && !span_equal(name, side->tensor->key) &&
        !span_equal(name, known_name))
        buffer_printf(out, " (%s)", show(name).text);
}

static void print_pair(struct buffer *out, const struct diff *diff, const struct pair *pair)
{
    const struct tensor *a = pair->a.tensor;
    const struct tensor *b = pair->b.tensor;
    struct span a_name = diff_name_of(diff, &pair->a);
    struct span b_name = diff_name_of(diff, &pair->b);
    bool types_differ = pair->change == CHANGE_DTYPE || pair->change == CHANGE_SHAPE;
    buffer_printf(out, "%-10s ", change_name(pair->change));
    print_side(out, diff, a ? &pair->a : &pair->b, SPAN(""));
    if (a && b &&
        (!span_equal(pair->a.path, pair->b.path) ||
         (b_name.size && !span_equal(b_name, a_name) && !span_equal(b_name, b->key)))) {
        buffer_add_text(out, " -> ");
        print_side(out, diff, &pair->b, a_name);
    }
    if (a && (!b || types_differ))
        print_type(out, "  ", a);
    if (b && (!a || types_differ))
        print_type(out, a ? " -> " : "  ", b);
    if (a && b && pair->change == CHANGE_QUANTIZATION) {
        buffer_add_text(out, "  ");
        print_quantization(out, a->quantization);
        buffer_add_text(out, " -> ");
        print_quantization(out, b->quantization);
    }
    if (a && pair->difference && pair->change != CHANGE_RENAMED) {
        buffer_add_text(out, pair->change == CHANGE_VALUES ? "  " : "; ");
        print_difference(out, a, pair->difference);
    } else if (pair->change == CHANGE_VALUES) {
        buffer_add_text(out, "  checksums differ");
    }
    buffer_add_char(out, '\n');
}

void print_diff(struct buffer *out, const struct diff *diff,
                const struct signature_changes *signatures)
{
    for (size_t i = 0; i < diff->pairing.count; i++)
        if (diff->pairing.pairs[i].change != CHANGE_NONE)
            print_pair(out, diff, &diff->pairing.pairs[i]);
    print_signature_changes(out, signatures);
}

static json_t *json_place(bool is_known, const struct tensor *tensor, uint64_t element)
{
    int64_t index[LIMIT_RANK];
    return is_known ? json_shape(index_of(tensor, element, index)) : json_null();
}

static json_t *json_name_of(const struct diff *diff, const struct tensor_path *side)
{
    struct span name = diff_name_of(diff, side);
    return name.size ? json_name(name) : json_null();
}

static json_t *json_side(const struct diff *diff, const struct tensor_path *side)
{
    if (!side->tensor)
        return json_null();
    return json_pack("{so so ss so}", "path", json_name(side->path), "name",
                     json_name_of(diff, side), "dtype", dtype_name(side->tensor->dtype).text,
                     "shape", json_shape(side->tensor->shape));
}

static json_t *json_pair(const struct diff *diff, const struct pair *pair)
{
    const struct tensor *a = pair->a.tensor;
    bool is_measured = a && pair->difference;
    struct difference found = is_measured ? *pair->difference : (struct difference){0};
    bool has_numbers = is_measured && has_distances(a);
    bool differs = is_measured && found.differing;
    bool has_size = has_numbers && differs;
    /* clang-format off */
    return json_pack("{so so ss so so so so so so so so so so so}",
                     "path", json_name(pair_path(pair)),
                     "name", json_name_of(diff, a ? &pair->a : &pair->b),
                     "change", change_name(pair->change),
                     "differing", json_count(is_measured, found.differing),
                     "max_abs", json_figure(has_size, found.max_absolute),
                     "max_rel", json_figure(has_size, found.max_relative),
                     "at", json_place(differs, a, found.absolute_at),
                     "max_rel_at", json_place(has_size, a, found.relative_at),
                     "drift", json_figure(has_numbers, found.drift),
                     "cosine", json_figure(has_numbers, found.cosine),
                     "new_nan", json_count(has_numbers, found.new_nan),
                     "new_inf", json_count(has_numbers, found.new_inf),
                     "a", json_side(diff, &pair->a),
                     "b", json_side(diff, &pair->b));
    /* clang-format on */
}

static json_t *json_left_out(const struct diff *diff, bool with_graph)
{
    json_t *names = json_array();
    for (enum aspect aspect = 0; aspect < ASPECT_COUNT; aspect++)
        if (is_left_out(diff->a, diff->b, aspect, with_graph))
            names = json_with_item(names, json_string(aspect_name(aspect)));
    return names;
}

bool print_diff_as_json(struct buffer *out, const struct diff *diff,
                        const struct signature_changes *signatures, bool with_graph, bool equal,
                        struct error *error)
{
    json_t *tensors = json_array();
    for (size_t i = 0; i < diff->pairing.count; i++)
        if (diff->pairing.pairs[i].change != CHANGE_NONE)
            tensors = json_with_item(tensors, json_pair(diff, &diff->pairing.pairs[i]));
    return json_print(out,
                      json_pack("{sb so so so}", "equal", equal, "tensors", tensors, "signatures",
                                json_signature_changes(signatures), "not_compared",
                                json_left_out(diff, with_graph)),
                      error);
}
