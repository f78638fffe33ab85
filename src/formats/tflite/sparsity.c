/* A sparse tensor has a level for each of its axes, in any order, and then one for each axis that
 * is cut into blocks. */
#include "base/limits.h"
#include "formats/tflite/parser.h"
#include "tensor/inner.h"
#include "tensor/sparse.h"

#define MOST_LEVELS (2 * LIMIT_RANK)

struct layout {
    struct flat_vector order;      /* an axis for each level; or the rank plus a block's number */
    struct flat_vector block_axes; /* by a block's number */
    struct flat_vector tables;
    struct shape shape;
    uint64_t strides[LIMIT_RANK];
    uint64_t blocks[LIMIT_RANK]; /* by axis; 0 if it has none */
    struct sparse_level levels[MOST_LEVELS];
};

static bool place_within_block(struct layout *layout, size_t depth)
{
    size_t rank = (size_t)layout->shape.rank;
    size_t block = (size_t)flat_int_at(layout->order, depth) - rank;
    if (block >= layout->block_axes.count)
        return false;
    size_t axis = (size_t)flat_int_at(layout->block_axes, block);
    int32_t size = flat_int(flat_table_at(layout->tables, depth), LEVEL_DENSE_SIZE);
    if (axis >= rank || layout->blocks[axis] || size <= 0 || layout->shape.dims[axis] % size)
        return false;
    layout->blocks[axis] = (uint64_t)size;
    layout->levels[depth] = (struct sparse_level){(uint64_t)size, layout->strides[axis]};
    return true;
}

/* Sets each level's extent and stride. False unless they reach every element once. */
static bool place_levels(struct layout *layout)
{
    size_t rank = (size_t)layout->shape.rank;
    size_t count = layout->order.count;
    bool is_placed[LIMIT_RANK] = {0};
    if (count != rank + layout->block_axes.count || count != layout->tables.count ||
        count > 2 * rank)
        return false;
    for (uint64_t axis = rank, stride = 1; axis--; stride *= (uint64_t)layout->shape.dims[axis])
        layout->strides[axis] = stride;
    for (size_t depth = rank; depth < count; depth++)
        if (!place_within_block(layout, depth))
            return false;
    for (size_t depth = 0; depth < rank; depth++) {
        size_t axis = (size_t)flat_int_at(layout->order, depth);
        if (axis >= rank || is_placed[axis])
            return false;
        is_placed[axis] = true;
        uint64_t block = MAX(layout->blocks[axis], 1);
        layout->levels[depth] = (struct sparse_level){(uint64_t)layout->shape.dims[axis] / block,
                                                      layout->strides[axis] * block};
    }
    return true;
}

static const struct tensor *read_integers(struct tflite_parser *parser, const struct tensor *tensor,
                                          struct flat_table level, unsigned kind_field)
{
    static const uint32_t dtypes[] = {DTYPE_INVALID, DTYPE_INT32, DTYPE_UINT16, DTYPE_UINT8};
    uint64_t kind = flat_number(level, kind_field, 1);
    bool is_known = kind && kind < COUNT_OF(dtypes);
    uint32_t dtype = is_known ? dtypes[kind] : DTYPE_UINT8;
    struct flat_vector numbers =
        flat_vector(flat_child(level, kind_field + 1), INDEXES_VALUES, dtype_of(dtype)->size);
    if (!is_known)
        flat_reject(numbers);
    return inner_plain(&parser->list, tensor, dtype, numbers.count, parser->buffer->region.source,
                       numbers.at, parser->error);
}

bool tflite_store_sparsely(struct tflite_parser *parser, struct tensor *tensor,
                           struct flat_table sparsity, const struct tensor *values)
{
    struct layout layout = {.order = flat_vector(sparsity, SPARSITY_ORDER, 4),
                            .block_axes = flat_vector(sparsity, SPARSITY_BLOCK_AXES, 4),
                            .tables = flat_tables(sparsity, SPARSITY_LEVELS),
                            .shape = tensor->shape};
    if (!place_levels(&layout))
        return !parser->buffer->failed &&
               tensor_list_reject(&parser->list, tensor, ERROR_DAMAGED,
                                  "has a sparse layout that does not fit its shape; " COPY_AGAIN,
                                  parser->error);
    for (size_t depth = 0; depth < layout.tables.count; depth++) {
        struct flat_table table = flat_table_at(layout.tables, depth);
        struct sparse_level *level = &layout.levels[depth];
        if (flat_number(table, LEVEL_IS_COMPRESSED, 1) &&
            (!(level->segments = read_integers(parser, tensor, table, LEVEL_SEGMENTS_KIND)) ||
             !(level->indexes = read_integers(parser, tensor, table, LEVEL_INDEXES_KIND))))
            return false;
    }
    return store_sparsely(&parser->list, tensor, values, layout.levels, layout.tables.count,
                          parser->error);
}
