#include "serving/rest.h"

#include "base/escape.h"

static bool has_json_form(uint32_t dtype)
{
    switch (dtype) {
    case DTYPE_FLOAT32:
    case DTYPE_FLOAT64:
    case DTYPE_INT8:
    case DTYPE_INT16:
    case DTYPE_INT32:
    case DTYPE_INT64:
    case DTYPE_UINT8:
    case DTYPE_UINT32:
    case DTYPE_UINT64:
    case DTYPE_BOOL:
    case DTYPE_STRING:
        return true;
    default:
        return false;
    }
}

/* Nested lists show no axis below an empty one. */
static bool hides_axes(struct shape shape)
{
    for (int axis = 0; axis + 1 < shape.rank; axis++)
        if (shape.dims[axis] == 0)
            return true;
    return false;
}

static bool explain_tensor(struct buffer *out, enum side side,
                           const struct signature_tensor *tensor)
{
    size_t start = out->size;
    buffer_printf(out, "%s %s ", side_name(side), show(tensor->key).text);
    if (tensor->has_components)
        buffer_add_text(out, "is sparse or composite, and Serving takes only plain tensors");
    else if (!tensor->dtype && side == SIDE_INPUTS)
        buffer_add_text(out, "has no dtype, so Serving cannot read its JSON");
    else if (tensor->dtype && !has_json_form(tensor->dtype))
        buffer_printf(out, "is %s, for which Serving has no JSON", dtype_name(tensor->dtype).text);
    else if (side == SIDE_INPUTS && hides_axes(tensor->shape))
        buffer_add_text(out, "has an empty axis before its last, which JSON lists cannot spell");
    else
        out->size = start;
    return out->size != start;
}

bool explain_no_rest_request(struct buffer *out, const struct signature *signature)
{
    if (!signature->sides[SIDE_INPUTS].count) {
        buffer_add_text(out, "it has no input, and Serving refuses a REST request without one");
        return true;
    }
    for (enum side side = SIDE_INPUTS; side <= SIDE_OUTPUTS; side++)
        for (size_t i = 0; i < signature->sides[side].count; i++)
            if (explain_tensor(out, side, &signature->sides[side].tensors[i]))
                return true;
    return false;
}

bool has_bare_reply(const struct signature *signature)
{
    return signature->sides[SIDE_OUTPUTS].count == 1;
}
