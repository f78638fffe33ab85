#include "model/needs.h"

#include "base/escape.h"

const struct needs *signature_needs(const struct meta_graph *graph,
                                    const struct signature *signature, struct error *error)
{
    static const struct needs unknown = {0};
    if (!graph->reader->needs)
        return &unknown;
    const struct needs *needs = graph->reader->needs(graph, signature, error);
    return needs || !error_is_permanent(error) ? needs : &unknown;
}

bool may_have_features(const struct signature *signature)
{
    for (size_t i = 0; i < signature->sides[SIDE_INPUTS].count; i++) {
        uint32_t dtype = signature->sides[SIDE_INPUTS].tensors[i].dtype;
        if (dtype == DTYPE_STRING || dtype == DTYPE_INVALID)
            return true;
    }
    return false;
}

const char *feature_kind_name(enum feature_kind kind)
{
    return (const char *[]){"fixed", "varlen", "ragged"}[kind];
}

uint64_t feature_length(const struct feature *feature)
{
    uint64_t length = 1;
    for (int axis = 0; axis < feature->shape.rank; axis++)
        if (feature->shape.dims[axis] >= 0 &&
            !multiply_fits(length, (uint64_t)feature->shape.dims[axis], &length))
            return UINT64_MAX;
    return length;
}

const struct signature_tensor *signature_tensor(const struct signature *signature, enum side side,
                                                struct span key)
{
    return span_search(key, signature->sides[side].tensors, signature->sides[side].count,
                       sizeof(struct signature_tensor));
}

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

static size_t has_output(const struct signature *signature, const char *key)
{
    return signature_tensor(signature, SIDE_OUTPUTS, span_of(key)) != NULL;
}

bool fits_method(const struct signature *signature, const char *method_name)
{
    const struct signature_tensor *input = signature_tensor(signature, SIDE_INPUTS, SPAN("inputs"));
    size_t outputs = strcmp(method_name, REGRESS_METHOD) == 0
                         ? has_output(signature, "outputs")
                         : has_output(signature, "classes") + has_output(signature, "scores");
    return input && input->dtype == DTYPE_STRING && signature->sides[SIDE_INPUTS].count == 1 &&
           outputs && outputs == signature->sides[SIDE_OUTPUTS].count;
}

bool takes_example_list(const struct signature *signature)
{
    const char *method =
        span_is(signature->method_name, REGRESS_METHOD) ? REGRESS_METHOD : CLASSIFY_METHOD;
    return span_is(signature->method_name, method) && fits_method(signature, method);
}
