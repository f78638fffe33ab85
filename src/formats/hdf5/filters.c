#include "formats/hdf5/filters.h"

#include <isa-l/igzip_lib.h>
#include <lzf.h>

/* HDF5's variant: big-endian words, and sums that are 0 only for zeros. */
static uint32_t fletcher32(const uint8_t *bytes, size_t size)
{
    uint64_t low = 0, high = 0;
    for (size_t at = 0; at < size;) {
        for (size_t end = MIN(size, at + MIB); at < end; at += 2) {
            low += (uint32_t)bytes[at] << 8 | (at + 1 < size ? bytes[at + 1] : 0);
            high += low;
        }
        low = low ? (low - 1) % UINT16_MAX + 1 : 0;
        high = high ? (high - 1) % UINT16_MAX + 1 : 0;
    }
    return (uint32_t)(high << 16 | low);
}

static enum unfiltered strip_checksum(struct buffer *bytes, bool verify)
{
    uint32_t stored;
    if (bytes->size < sizeof stored)
        return UNFILTERED_MALFORMED;
    bytes->size -= sizeof stored;
    memcpy(&stored, bytes->data + bytes->size, sizeof stored);
    return !verify || stored == fletcher32((const uint8_t *)bytes->data, bytes->size)
               ? UNFILTERED_WELL
               : UNFILTERED_BAD_CHECKSUM;
}

/* The first bytes of all elements come first, then the second ones. A remainder stays in place. */
static inline void unshuffle(struct span in, char *restrict out, size_t element_size)
{
    size_t count = in.size / element_size;
    for (size_t i = 0; i < count; i++)
        for (size_t byte = 0; byte < element_size; byte++)
            out[i * element_size + byte] = in.data[byte * count + i];
    memcpy(out + count * element_size, in.data + count * element_size, in.size % element_size);
}

/* Returns the size of the result; 0 if the stream is invalid or gives more than there is room for.
 */
static size_t inflate_whole(struct span in, char *out, size_t room)
{
    struct inflate_state state;
    isal_inflate_init(&state);
    state.crc_flag = ISAL_ZLIB;
    state.next_in = (uint8_t *)in.data;
    state.avail_in = (uint32_t)in.size;
    state.next_out = (uint8_t *)out;
    state.avail_out = (uint32_t)room;
    bool is_whole =
        isal_inflate(&state) == ISAL_DECOMP_OK && state.block_state == ISAL_BLOCK_FINISH;
    return is_whole ? state.total_out : 0;
}

static enum unfiltered undo(const struct pipeline *pipeline, enum filter filter,
                            struct buffer *bytes)
{
    struct span in = buffer_span(bytes);
    struct buffer out = {0};
    size_t room = MAX(in.size, pipeline_bound(pipeline));
    if (!buffer_room(&out, room))
        return UNFILTERED_NO_MEMORY;
    if (filter == FILTER_SHUFFLE) {
        if (pipeline->element_size == sizeof(float)) /* a constant lets it be vectorised */
            unshuffle(in, out.data, sizeof(float));
        else
            unshuffle(in, out.data, pipeline->element_size);
        out.size = in.size;
    } else if (filter == FILTER_DEFLATE) {
        out.size = inflate_whole(in, out.data, room);
    } else if (filter == FILTER_LZF && in.size) {
        out.size = lzf_decompress(in.data, (unsigned)in.size, out.data, (unsigned)room);
    }
    buffer_free(bytes);
    *bytes = out;
    return out.size ? UNFILTERED_WELL : UNFILTERED_MALFORMED;
}

enum unfiltered pipeline_undo(const struct pipeline *pipeline, uint32_t skipped, bool verify,
                              struct buffer *bytes)
{
    for (size_t i = pipeline->count; i-- > 0;) {
        if (skipped >> i & 1)
            continue;
        enum unfiltered outcome = pipeline->filters[i] == FILTER_FLETCHER32
                                      ? strip_checksum(bytes, verify)
                                      : undo(pipeline, pipeline->filters[i], bytes);
        if (outcome != UNFILTERED_WELL)
            return outcome;
    }
    return bytes->size == pipeline->chunk_size ? UNFILTERED_WELL : UNFILTERED_MALFORMED;
}

/* A zlib stream ends in an Adler-32. */
bool pipeline_has_checksum(const struct pipeline *pipeline)
{
    for (size_t i = 0; i < pipeline->count; i++)
        if (pipeline->filters[i] == FILTER_FLETCHER32 || pipeline->filters[i] == FILTER_DEFLATE)
            return true;
    return false;
}

size_t pipeline_bound(const struct pipeline *pipeline)
{
    return pipeline->chunk_size + pipeline->chunk_size / 8 + 256;
}
