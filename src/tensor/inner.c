#include "tensor/inner.h"

#include "tensor/plain.h"

struct tensor *inner_new(struct tensor_list *list, const struct tensor *owner, uint32_t dtype,
                         uint64_t elements, struct error *error)
{
    struct flat {
        struct tensor tensor;
        int64_t length;
    } *flat = ARENA_NEW(list->arena, struct flat, 1, error);
    if (!flat)
        return NULL;
    flat->length = (int64_t)elements;
    flat->tensor = (struct tensor){.key = owner->key,
                                   .shape = {&flat->length, 1},
                                   .elements = elements,
                                   .set = list->set,
                                   .dtype = dtype,
                                   .element_size = dtype_of(dtype)->size};
    return &flat->tensor;
}

struct tensor *inner_plain(struct tensor_list *list, const struct tensor *owner, uint32_t dtype,
                           uint64_t elements, const struct source *source, uint64_t offset,
                           struct error *error)
{
    struct tensor *inner = inner_new(list, owner, dtype, elements, error);
    return inner && store_plainly(list, inner, source, offset, false, error) ? inner : NULL;
}
