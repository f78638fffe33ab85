#include "tensor/subscript.h"

#include "base/escape.h"
#include "base/limits.h"
#include "tensor/slice.h"

#include <inttypes.h>

#define EXAMPLES "write it as for NumPy, such as [0], [-3:, ::2] or [..., 1]"

/* A slice in the making. */
struct selection {
    uint64_t first;
    struct slice_axis axes[LIMIT_RANK];
    int rank;
};

static struct selection select_all(const struct tensor *whole)
{
    struct selection all = {.rank = whole->shape.rank};
    int64_t stride = whole->elements > 0; /* the other axes of an empty tensor may be any length */
    for (int axis = all.rank - 1; axis >= 0; axis--) {
        all.axes[axis] = (struct slice_axis){.length = whole->shape.dims[axis], .stride = stride};
        stride *= whole->shape.dims[axis];
    }
    return all;
}

static struct span trimmed(struct span text)
{
    while (span_starts_with(text, " "))
        text = span_from(text, 1);
    while (span_ends_with(text, " "))
        text.size--;
    return text;
}

static bool fail_syntax(struct span part, struct error *error)
{
    return fail(error, ERROR_WRONG_KIND, "\"%s\" is no index or range; " EXAMPLES, show(part).text);
}

static bool parse_integer(struct span text, int64_t *value)
{
    bool is_negative = span_starts_with(text, "-");
    uint64_t magnitude;
    if (!span_to_decimal(span_from(text, is_negative || span_starts_with(text, "+")), &magnitude))
        return false;
    *value = (int64_t)MIN(magnitude, (uint64_t)INT64_MAX) * (is_negative ? -1 : 1);
    return true;
}

static bool add_axis(struct selection *to, struct slice_axis axis, struct error *error)
{
    if (to->rank == LIMIT_RANK)
        return fail(error, ERROR_LIMIT, "a slice may have %d axes at most", LIMIT_RANK);
    to->axes[to->rank++] = axis;
    return true;
}

static bool take_index(struct selection *to, struct slice_axis axis, int number, struct span part,
                       struct error *error)
{
    int64_t index;
    if (!parse_integer(part, &index))
        return fail_syntax(part, error);
    if (!axis.length)
        return fail(error, ERROR_WRONG_KIND,
                    "axis %d is empty, and takes only a range such as :", number);
    if (index < -axis.length || index >= axis.length)
        return fail(error, ERROR_WRONG_KIND,
                    "index %" PRId64 " is outside axis %d; give one from %" PRId64 " to %" PRId64,
                    index, number, -axis.length, axis.length - 1);
    to->first += (uint64_t)((index < 0 ? index + axis.length : index) * axis.stride);
    return true;
}

struct bound {
    bool is_given;
    int64_t value;
};

/* Start, stop and step. */
static bool parse_range(struct span part, struct bound bounds[3])
{
    struct span text;
    for (size_t at = 0, n = 0; span_next_part(part, ':', &at, &text); n++) {
        text = trimmed(text);
        if (n == 3)
            return false;
        bounds[n].is_given = text.size && !span_is(text, "None");
        if (bounds[n].is_given && !parse_integer(text, &bounds[n].value))
            return false;
    }
    return true;
}

/* As in Python, a range that reaches past the axis is cut to it. */
static int64_t resolve(struct bound bound, int64_t otherwise, int64_t length, int64_t step)
{
    if (!bound.is_given)
        return otherwise;
    int64_t value = bound.value < 0 ? bound.value + length : bound.value;
    return step > 0 ? MIN(MAX(value, 0), length) : MIN(MAX(value, -1), length - 1);
}

static bool take_range(struct selection *to, struct slice_axis axis, struct span part,
                       struct error *error)
{
    struct bound bounds[3] = {0};
    if (!parse_range(part, bounds))
        return fail_syntax(part, error);
    int64_t step = bounds[2].is_given ? bounds[2].value : 1;
    if (!step)
        return fail(error, ERROR_WRONG_KIND, "a step cannot be 0; leave it out for every element");
    int64_t start = resolve(bounds[0], step > 0 ? 0 : axis.length - 1, axis.length, step);
    int64_t stop = resolve(bounds[1], step > 0 ? axis.length : -1, axis.length, step);
    int64_t reach = MAX(step > 0 ? stop - start : start - stop, 0);
    struct slice_axis taken = {.length =
                                   (int64_t)divide_up((uint64_t)reach, (uint64_t)llabs(step))};
    taken.stride = taken.length > 1 ? step * axis.stride : axis.stride;
    to->first += (uint64_t)(start * axis.stride);
    return add_axis(to, taken, error);
}

static bool is_new_axis(struct span part)
{
    return span_among(part, WORDS("None", "np.newaxis"));
}

/* How many axes the parts of one subscript name. */
static bool count_indexes(struct span list, int rank, int *count, struct error *error)
{
    struct span part;
    size_t indexes = 0;
    size_t ellipses = 0;
    for (size_t at = 0; span_next_part(list, ',', &at, &part);) {
        part = trimmed(part);
        if (span_is(part, "..."))
            ellipses++;
        else if (!is_new_axis(part))
            indexes++;
    }
    if (ellipses > 1)
        return fail(error, ERROR_WRONG_KIND, "a slice may have ... only once; write : for an axis");
    if (indexes > (size_t)rank)
        return fail(error, ERROR_WRONG_KIND, "%zu %s too many; give %d at most", indexes,
                    indexes == 1 ? "index is" : "indexes are", rank);
    *count = (int)indexes;
    return true;
}

static bool keep_axes(struct selection *to, const struct selection *from, int *axis, int count,
                      struct error *error)
{
    for (int i = 0; i < count; i++)
        if (!add_axis(to, from->axes[(*axis)++], error))
            return false;
    return true;
}

/* The list is what stands between one pair of brackets. */
static bool apply_list(struct selection *selection, struct span list, struct error *error)
{
    struct selection from = *selection;
    int indexes;
    if (span_contains(list, "[") || !list.size)
        return fail(error, ERROR_WRONG_KIND, "only indexes and ranges work; " EXAMPLES);
    if (span_is(list, "()"))
        return true;
    span_strip_suffix(&list, ",");
    if (!count_indexes(list, from.rank, &indexes, error))
        return false;
    selection->rank = 0;
    int axis = 0;
    struct span part;
    for (size_t at = 0; span_next_part(list, ',', &at, &part);) {
        bool is_taken;
        part = trimmed(part);
        if (span_is(part, "...")) {
            is_taken = keep_axes(selection, &from, &axis, from.rank - indexes, error);
        } else if (is_new_axis(part)) {
            is_taken = add_axis(selection, (struct slice_axis){.length = 1}, error);
        } else {
            is_taken = span_contains(part, ":")
                           ? take_range(selection, from.axes[axis], part, error)
                           : take_index(selection, from.axes[axis], axis, part, error);
            axis++;
        }
        if (!is_taken)
            return false;
    }
    return keep_axes(selection, &from, &axis, from.rank - axis, error);
}

const struct tensor *tensor_subscript(const struct tensor *whole, struct span text,
                                      struct arena *arena, struct error *error)
{
    struct selection selection = select_all(whole);
    for (text = trimmed(text); text.size;) {
        struct span opened = span_before(text, ']');
        if (text.data[0] != '[' || opened.size == text.size) {
            error_set(error, ERROR_WRONG_KIND, "its brackets do not pair; " EXAMPLES);
            return NULL;
        }
        if (!apply_list(&selection, trimmed(span_from(opened, 1)), error))
            return NULL;
        text = span_from(text, opened.size + 1);
    }
    return tensor_slice(whole, selection.first, selection.axes, selection.rank, arena, error);
}
