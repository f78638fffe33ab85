#include "model/precision.h"

static bool is_weight(const struct tensor *tensor)
{
    enum dtype_kind kind = tensor_dtype(tensor)->kind;
    if (tensor->quantization)
        return !tensor->quantization->stands_for_integers;
    /* Leaving a weight out is the worse mistake, so a type that smfs lacks counts. */
    return tensor->undecoded || kind == KIND_FLOAT || kind == KIND_COMPLEX || kind == KIND_UNKNOWN;
}

static void set_aside(struct tensor_label *labels, const struct tensor *tensor)
{
    if (tensor)
        labels[tensor_number(tensor)].role = ROLE_OTHER;
}

bool label_constants(const struct model *model, const struct tensor_set *set,
                     struct tensor_label *labels, struct arena *arena, struct error *error)
{
    for (size_t i = 0; i < set->count; i++) {
        const struct tensor *tensor = &set->tensors[i];
        set_aside(labels, is_weight(tensor) ? NULL : tensor);
        const struct tensor *scales =
            tensor->quantization ? tensor->quantization->scale_tensor : NULL;
        if (scales && scales->set == set)
            set_aside(labels, scales);
    }
    return true;
}

void print_dtypes(struct buffer *out, dtype_set dtypes)
{
    for (; dtypes; dtypes &= dtypes - 1) {
        buffer_add_text(out, dtype_of((uint32_t)__builtin_ctzll(dtypes))->name);
        buffer_add_text(out, dtypes & (dtypes - 1) ? " and " : "");
    }
}

dtype_set quantized_dtypes(const struct tensor_set *set)
{
    dtype_set dtypes = 0;
    for (size_t i = 0; i < set->count; i++)
        if (set->tensors[i].quantization && set->tensors[i].element_size < sizeof(int32_t))
            dtypes |= dtype_bit(set->tensors[i].dtype);
    return dtypes;
}

const char *float_precision(const struct tensor_set *set)
{
    double elements[DTYPE_COUNT] = {0};
    uint32_t most = DTYPE_FLOAT32;
    for (size_t i = 0; i < set->count; i++) {
        const struct tensor *tensor = &set->tensors[i];
        if (tensor_dtype(tensor)->kind == KIND_FLOAT &&
            (elements[tensor->dtype] += (double)tensor->elements) > elements[most])
            most = tensor->dtype;
    }
    return dtype_of(most)->size < sizeof(float) ? dtype_of(most)->name : "float";
}
