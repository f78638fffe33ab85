#include "model/names/likeness.h"

struct likeness likeness_of(const struct tensor *tensor, const struct tensor_label *labels)
{
    struct likeness likeness = {labels[tensor_number(tensor)].name, .tensor = tensor};
    if (!tensor_indexed_crc32c(tensor_origin(tensor), &likeness.crc))
        likeness.crc = 0;
    return likeness;
}

int likeness_order(const void *a, const void *b)
{
    const struct likeness *first = a;
    const struct likeness *second = b;
    int order = span_compare(first->name, second->name);
    if (!order)
        order = ORDER(first->crc, second->crc);
    if (!order)
        order = ORDER(first->tensor->dtype, second->tensor->dtype);
    return order ? order : ORDER(first->tensor->elements, second->tensor->elements);
}
