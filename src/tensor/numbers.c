#include "tensor/numbers.h"

#define SHORTEST_SECTION ((uint64_t)1 << 18)

struct sections sections_of(const struct tensor *tensor)
{
    uint64_t units = MAX(divide_up(tensor->elements, SHORTEST_SECTION * MOST_SECTIONS), 1);
    uint64_t length = units * SHORTEST_SECTION;
    return (struct sections){tensor->elements, length, divide_up(tensor->elements, length)};
}

struct scan {
    const struct tensor *tensor;
    block_visitor *visit;
    void *context;
};

static void visit_chunk(void *context, uint64_t offset, const char *chunk, size_t size)
{
    const struct scan *scan = context;
    size_t element_size = scan->tensor->element_size;
    uint64_t first = offset / element_size;
    for (size_t at = 0, count = size / element_size; at < count; at += NUMBERS_PER_BLOCK) {
        struct number_block block = block_in_chunk(scan->tensor, chunk, first, count, at);
        scan->visit(scan->context, &block);
    }
}

bool numbers_scan(const struct tensor *tensor, const struct sections *sections, size_t section,
                  block_visitor *visit, void *context, struct error *error)
{
    struct scan scan = {tensor, visit, context};
    return tensor_scan(tensor, section * sections->length * tensor->element_size,
                       section_length(sections, section) * tensor->element_size, visit_chunk, &scan,
                       error);
}
