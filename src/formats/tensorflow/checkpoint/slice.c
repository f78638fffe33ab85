#include "formats/tensorflow/checkpoint/slice.h"

bool box_from_slice(struct interval *box, const Tf__Slice *slice, struct shape shape)
{
    if (slice->n_extent != (size_t)shape.rank)
        return false;
    for (int axis = 0; axis < shape.rank; axis++) {
        const Tf__Extent *extent = slice->extent[axis];
        bool whole_axis = !extent->has_length || extent->length == -1;
        box[axis] =
            (struct interval){extent->start, whole_axis ? shape.dims[axis] : extent->length};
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
