#include "format/shape.h"

#include "base/limits.h"
#include "format/fields.h"

/* `dims` holds the first of them, up to the limit. */
static bool keep_shape(struct shape *shape, const int64_t *dims, size_t rank, const char *path,
                       struct arena *arena, struct error *error)
{
    if (rank > LIMIT_RANK)
        return fail(
            error, ERROR_LIMIT,
            "%s has a shape of rank %zu, which is past the limit of %d; see LIMITS in smfs(1)",
            path, rank, LIMIT_RANK);
    int64_t *kept = ARENA_NEW(arena, int64_t, rank, error);
    if (!kept)
        return false;
    for (size_t axis = 0; axis < rank; axis++)
        kept[axis] = MAX(dims[axis], -1);
    *shape = (struct shape){kept, (int)rank};
    return true;
}

bool shape_from_message(struct shape *shape, const Tf__Shape *message, const char *path,
                        struct arena *arena, struct error *error)
{
    int64_t dims[LIMIT_RANK];
    *shape = SHAPE_UNKNOWN;
    if (!message || message->unknown_rank)
        return true;
    for (size_t axis = 0; axis < MIN(message->n_dim, LIMIT_RANK); axis++)
        dims[axis] = message->dim[axis]->size;
    return keep_shape(shape, dims, message->n_dim, path, arena, error);
}

bool shape_from_wire(struct shape *shape, struct wire message, struct arena *arena)
{
    struct reader *reader = message.reader;
    int64_t dims[LIMIT_RANK + 1];
    size_t rank = 0;
    bool is_unknown = false;
    for (struct field field; rank <= LIMIT_RANK && wire_next(&message, &field);) {
        if (field.tag == BYTES_TAG(SHAPE_DIM))
            dims[rank++] = (int64_t)wire_find_varint(field.body, DIM_SIZE);
        else if (field.tag == VARINT_TAG(SHAPE_UNKNOWN_RANK))
            is_unknown = field.value;
    }
    for (struct wire dim; rank > LIMIT_RANK && wire_next_body(&message, SHAPE_DIM, &dim);)
        rank++; /* for the message */
    *shape = SHAPE_UNKNOWN;
    return !reader->failed &&
           (is_unknown || reader_require(reader, keep_shape(shape, dims, rank, reader->source->path,
                                                            arena, reader->error)));
}

bool shape_elements(struct shape shape, uint64_t *elements)
{
    bool fits = true;
    bool empty = false;
    uint64_t product = 1;
    *elements = 0;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (shape.dims[axis] < 0)
            return false;
        empty |= shape.dims[axis] == 0;
        fits &= multiply_fits(product, (uint64_t)shape.dims[axis], &product);
    }
    if (shape.rank == RANK_UNKNOWN || (!empty && (!fits || product > LIMIT_TENSOR_BYTES)))
        return false;
    *elements = product;
    return true;
}

bool shape_equal(struct shape a, struct shape b)
{
    return a.rank == b.rank &&
           (a.rank <= 0 || memcmp(a.dims, b.dims, (size_t)a.rank * sizeof *a.dims) == 0);
}

void shape_print(struct buffer *out, struct shape shape)
{
    if (shape.rank == RANK_UNKNOWN) {
        buffer_add_text(out, "unknown");
        return;
    }
    buffer_add_char(out, '[');
    for (int axis = 0; axis < shape.rank; axis++) {
        if (axis)
            buffer_add_char(out, ',');
        if (shape.dims[axis] < 0)
            buffer_add_text(out, "-1");
        else
            buffer_add_decimal(out, (uint64_t)shape.dims[axis]);
    }
    buffer_add_char(out, ']');
}

void shape_unravel(struct shape shape, uint64_t element, int64_t *index)
{
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        uint64_t size = (uint64_t)MAX(shape.dims[axis], 1);
        index[axis] = (int64_t)(element % size);
        element /= size;
    }
}

bool box_from_slice(struct extent *box, const Tf__Slice *slice, struct shape shape)
{
    if (slice->n_extent != (size_t)shape.rank)
        return false;
    for (int axis = 0; axis < shape.rank; axis++) {
        const Tf__Extent *extent = slice->extent[axis];
        bool whole_axis = !extent->has_length || extent->length == -1;
        box[axis] = (struct extent){extent->start, whole_axis ? shape.dims[axis] : extent->length};
        if (!range_fits((uint64_t)box[axis].start, (uint64_t)box[axis].length,
                        (uint64_t)shape.dims[axis]))
            return false;
    }
    return true;
}

/* An encoding whose byte order is numeric order: the leading bits give the length. */
static void add_ordered_integer(struct buffer *key, int64_t value)
{
    uint64_t magnitude = (uint64_t)(value < 0 ? ~value : value);
    int size = (magnitude ? 64 - __builtin_clzll(magnitude) : 0) / 7 + 1;
    unsigned __int128 length_bits = (((unsigned __int128)1 << size) - 1) << (7 * size);
    unsigned __int128 code = (unsigned __int128)(__int128)value ^ length_bits;
    while (size--)
        buffer_add_char(key, (char)(code >> (8 * size)));
}

void slice_key(struct buffer *key, struct span name, const Tf__Slice *slice)
{
    buffer_add_char(key, 0);
    for (size_t i = 0; i < name.size; i++) {
        uint8_t byte = (uint8_t)name.data[i];
        buffer_add_char(key, (char)byte);
        if (byte == 0 || byte == 0xFF)
            buffer_add_char(key, (char)~byte);
    }
    buffer_add_span(key, SPAN("\0\1"));
    buffer_add_char(key, (char)(slice->n_extent != 0)); /* how many bytes the rank takes */
    if (slice->n_extent)
        buffer_add_char(key, (char)slice->n_extent);
    for (size_t axis = 0; axis < slice->n_extent; axis++) {
        const Tf__Extent *extent = slice->extent[axis];
        add_ordered_integer(key, extent->start);
        add_ordered_integer(key, extent->has_length ? extent->length : -1);
    }
}
