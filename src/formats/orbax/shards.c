#include "formats/orbax/shards.h"

#include "base/crc32c.h"

#include <inttypes.h>

#define ABSENT UINT64_MAX

struct index_entry {
    uint64_t offset; /* in the shard */
    uint64_t size;
};

uint64_t chunks_per_shard(const struct zarr_array *array)
{
    struct shape shard = {.dims = array->piece_dims, .rank = array->grid_shape.rank};
    return chunk_grid_cells(shard, array->chunk_dims);
}

static bool read_index(const struct zarr_array *array, struct region shard, bool verifies,
                       struct buffer *index, struct error *error)
{
    uint32_t crc;
    size_t entries_size = chunks_per_shard(array) * sizeof(struct index_entry);
    size_t size = entries_size + (array->index_has_checksum ? sizeof crc : 0);
    if (shard.size < size)
        return fail(error, ERROR_SHORT_SHARD,
                    "%s: the shard at byte %" PRIu64 " holds %" PRIu64
                    " of %zu bytes that its index alone needs; " COPY_AGAIN,
                    shard.source->path, shard.offset, shard.size, size);
    char *room = buffer_room(index, size);
    if (!room)
        return fail_memory(error);
    uint64_t start = array->index_is_first ? 0 : shard.size - size;
    if (!source_read(shard.source, shard.offset + start, room, size, error))
        return false;
    index->size = entries_size;
    if (!verifies)
        return true;
    if (!array->index_has_checksum)
        return source_verify(shard.source, error);
    memcpy(&crc, room + entries_size, sizeof crc);
    if (crc == crc32c(0, room, entries_size))
        return true;
    return fail(error, ERROR_CHECKSUM,
                "%s is cut or damaged: the index of the shard of %" PRIu64 " bytes at byte %" PRIu64
                " fails its checksum; " COPY_AGAIN,
                shard.source->path, shard.size, shard.offset);
}

/* The number in the array's grid of one of a shard's chunks. False if it lies past the edge. */
static bool number_in_array(const struct zarr_array *array, const int64_t *shard_index,
                            uint64_t entry, uint64_t *number)
{
    uint64_t stride = 1;
    *number = 0;
    for (int axis = array->grid_shape.rank - 1; axis >= 0; axis--) {
        uint64_t per_shard = (uint64_t)(array->piece_dims[axis] / array->chunk_dims[axis]);
        uint64_t per_array = divide_up(array->grid_shape.dims[axis], array->chunk_dims[axis]);
        uint64_t index = (uint64_t)shard_index[axis] * per_shard + entry % per_shard;
        if (index >= per_array)
            return false;
        *number += index * stride;
        stride *= per_array;
        entry /= per_shard;
    }
    return true;
}

bool shard_list(const struct zarr_array *array, const struct chunk *shard, bool verifies,
                struct buffer *chunks, struct error *error)
{
    struct region whole = shard->stored;
    AUTO(buffer_free) struct buffer index = {0};
    if (!read_index(array, whole, verifies, &index, error))
        return false;
    int64_t shard_index[CHUNK_GRID_MAX_RANK];
    zarr_piece_index(array, shard->number, shard_index);
    for (size_t i = 0; i < BUFFER_COUNT(&index, struct index_entry); i++) {
        struct index_entry entry = BUFFER_ITEMS(&index, struct index_entry)[i];
        struct chunk chunk = {.stored = {.source = whole.source,
                                         .offset = whole.offset + entry.offset,
                                         .size = entry.size}};
        bool is_absent = entry.offset == ABSENT && entry.size == ABSENT;
        if (is_absent || !number_in_array(array, shard_index, i, &chunk.number))
            continue;
        if (!range_fits(entry.offset, entry.size, whole.size))
            return fail(error, ERROR_SHORT_SHARD,
                        "%s: the shard at byte %" PRIu64 " holds %" PRIu64 " of %" PRIu64
                        " bytes; " COPY_AGAIN,
                        whole.source->path, whole.offset, whole.size,
                        MAX(entry.offset + entry.size, entry.offset));
        BUFFER_PUSH(chunks, chunk);
    }
    return buffer_ok(chunks, error);
}
