#include "analysis/match/compare/box.h"

#define SQUARE ((size_t)16) /* elements a side; as float32, each row is a line of the cache */

struct loop_order loop_order_of(const struct layout *layout, int side)
{
    struct loop_order order = {.depth = layout->depth};
    for (int i = 0; i < layout->depth; i++) {
        int place = 0;
        for (int j = 0; j < layout->depth; j++)
            place += layout->loops[j].strides[side] < layout->loops[i].strides[side];
        order.loops[place] = i;
    }
    return order;
}

struct per_loop unit_size(void)
{
    struct per_loop size;
    for (int i = 0; i < MOST_LOOPS; i++)
        size.on[i] = 1;
    return size;
}

uint64_t size_elements(const struct per_loop *size, int depth)
{
    uint64_t elements = 1;
    for (int i = 0; i < depth; i++)
        elements *= size->on[i];
    return elements;
}

void size_lengthen(struct per_loop *size, const struct per_loop *limit,
                   const struct loop_order *order, uint64_t run)
{
    for (int i = 0; i < order->depth && run > 1; i++) {
        int loop = order->loops[i];
        size->on[loop] = MAX(size->on[loop], MIN(limit->on[loop], run));
        run /= limit->on[loop];
    }
}

void size_fill(struct per_loop *size, const struct per_loop *limit, const struct loop_order *order,
               uint64_t elements)
{
    for (int i = 0; i < order->depth; i++) {
        int loop = order->loops[i];
        uint64_t factor = MAX(elements / size_elements(size, order->depth), 1);
        size->on[loop] = MIN(limit->on[loop], size->on[loop] * factor);
    }
}

uint64_t box_count_parts(const struct box *box, const struct per_loop *size, int depth)
{
    uint64_t count = 1;
    for (int i = 0; i < depth; i++)
        count *= divide_up(box->size.on[i], size->on[i]);
    return count;
}

struct box box_part(const struct box *box, const struct per_loop *size,
                    const struct loop_order *order, uint64_t n)
{
    struct box part = *box;
    for (int i = 0; i < order->depth; i++) {
        int loop = order->loops[i];
        uint64_t count = divide_up(box->size.on[loop], size->on[loop]);
        uint64_t skipped = n % count * size->on[loop];
        part.start.on[loop] += skipped;
        part.size.on[loop] = MIN(size->on[loop], box->size.on[loop] - skipped);
        n /= count;
    }
    return part;
}

/* Rows of `in` become columns of `out`. Strides are in elements. */
struct plane {
    uint64_t rows;
    uint64_t columns;
    uint64_t in_stride;
    uint64_t out_stride;
};

/* Rows that lie a power of two apart crowd each other out of the cache, so a full square goes
 * through a packed copy, for which each line is fetched once. */
static inline __attribute__((always_inline)) void transpose_square(const struct plane *plane,
                                                                   const char *restrict in,
                                                                   char *restrict out, size_t size)
{
    char square[SQUARE * SQUARE * sizeof(struct real)];
    for (size_t row = 0; row < SQUARE; row++)
        memcpy(square + row * SQUARE * size, in + row * plane->in_stride * size, SQUARE * size);
    for (size_t column = 0; column < SQUARE; column++)
        for (size_t row = 0; row < SQUARE; row++)
            memcpy(out + (column * plane->out_stride + row) * size,
                   square + (row * SQUARE + column) * size, size);
}

static inline __attribute__((always_inline)) void transpose_as(struct plane plane, const char *in,
                                                               char *out, size_t size)
{
    for (size_t left = 0; left < plane.columns; left += SQUARE) {
        for (size_t top = 0; top < plane.rows; top += SQUARE) {
            const char *from = in + (top * plane.in_stride + left) * size;
            char *to = out + (left * plane.out_stride + top) * size;
            size_t rows = MIN(plane.rows - top, SQUARE);
            size_t columns = MIN(plane.columns - left, SQUARE);
            if (rows == SQUARE && columns == SQUARE) {
                /* Stores that miss the cache wait in line, where prefetches overlap. */
                for (size_t next = SQUARE; next < MIN(plane.columns - left, 2 * SQUARE); next++)
                    __builtin_prefetch(to + next * plane.out_stride * size, 1, 2);
                transpose_square(&plane, from, to, size);
                continue;
            }
            for (size_t column = 0; column < columns; column++)
                for (size_t row = 0; row < rows; row++)
                    memcpy(to + (column * plane.out_stride + row) * size,
                           from + (row * plane.in_stride + column) * size, size);
        }
    }
}

VECTORISED static void transpose(struct plane plane, const char *in, char *out, size_t size)
{
    switch (size) {
    case 1:
        transpose_as(plane, in, out, 1);
        break;
    case 2:
        transpose_as(plane, in, out, 2);
        break;
    case 4:
        transpose_as(plane, in, out, 4);
        break;
    case 8:
        transpose_as(plane, in, out, 8);
        break;
    default:
        transpose_as(plane, in, out, sizeof(struct real));
    }
}

void box_scatter(const struct box *inner, const char *packed, const struct loop_order *order,
                 const struct box *outer, char *out, size_t element_size)
{
    struct per_loop in_strides = {0};
    struct per_loop out_strides = {0};
    uint64_t in_stride = 1;
    uint64_t out_stride = 1;
    for (int i = 0; i < order->depth; i++) {
        in_strides.on[order->loops[i]] = in_stride;
        out_strides.on[i] = out_stride;
        in_stride *= inner->size.on[order->loops[i]];
        out_stride *= outer->size.on[i];
    }
    int across = order->loops[0];
    struct per_loop size = unit_size();
    size.on[0] = inner->size.on[0];
    size.on[across] = inner->size.on[across];
    struct plane plane = {.rows = size.on[0],
                          .columns = size.on[across],
                          .in_stride = in_strides.on[0],
                          .out_stride = out_strides.on[across]};

    for (uint64_t n = 0, count = box_count_parts(inner, &size, order->depth); n < count; n++) {
        struct box part = box_part(inner, &size, order, n);
        const char *from = packed;
        char *to = out;
        for (int i = 0; i < order->depth; i++) {
            from += (part.start.on[i] - inner->start.on[i]) * in_strides.on[i] * element_size;
            to += (part.start.on[i] - outer->start.on[i]) * out_strides.on[i] * element_size;
        }
        if (across)
            transpose(plane, from, to, element_size);
        else
            memcpy(to, from, plane.rows * element_size);
    }
}
