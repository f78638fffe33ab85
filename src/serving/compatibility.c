#include "serving/compatibility.h"

#include "serving/methods.h"

/* Whether every tensor that fits `narrow` fits `wide`. */
static bool covers(struct shape wide, struct shape narrow)
{
    if (wide.rank != narrow.rank)
        return wide.rank == RANK_UNKNOWN;
    for (int axis = 0; axis < wide.rank; axis++)
        if (wide.dims[axis] >= 0 && wide.dims[axis] != narrow.dims[axis])
            return false;
    return true;
}

bool new_shape_breaks(enum side side, struct shape old, struct shape new)
{
    return side == SIDE_INPUTS ? !covers(new, old) : !covers(old, new);
}

bool added_tensor_breaks(enum side side, const struct signature_tensor *tensor)
{
    return side == SIDE_INPUTS && !tensor->has_default;
}

/* Predict calls a signature of any of the three methods. The other two call only their own, and
 * only if it has the keys that they expect. */
bool new_method_breaks(const struct signature *old, const struct signature *new)
{
    static const char *const methods[] = {CLASSIFY_METHOD, PREDICT_METHOD, REGRESS_METHOD, NULL};
    if (span_equal(old->method_name, new->method_name))
        return takes_example_list(old) && !takes_example_list(new);
    bool is_unknown = new->method_name.size && !span_among(new->method_name, methods);
    return takes_example_list(old) || (span_among(old->method_name, methods) && is_unknown);
}

/* Whether it takes any multiple of its length. */
static bool repeats(const struct feature *feature)
{
    int axis = feature->is_sequence;
    return feature->kind != FEATURE_FIXED ||
           (axis < feature->shape.rank && feature->shape.dims[axis] < 0);
}

/* An Example holds flat lists, so of a shape only the number of values matters. */
bool new_feature_breaks(const struct feature *old, const struct feature *new)
{
    uint64_t length = feature_length(new);
    if (old->dtype != new->dtype)
        return true;
    if (repeats(new) && length)
        return feature_length(old) % length != 0;
    return repeats(old) || feature_length(old) != length;
}
