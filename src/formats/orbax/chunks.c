#include "formats/orbax/chunks.h"

#include "base/interrupt.h"
#include "base/limits.h"
#include "formats/orbax/shards.h"

#include <inttypes.h>

/* A read takes in the padding between the rows that it wants. */
#define LARGEST_OVERSIZED_CHUNK (64 * MIB)

/* What the first read finds out. */
struct opened_array {
    struct tensor tensor; /* in the grid's own storage */
    struct chunk *chunks;
    size_t count;
};

static int number_order(const void *a, const void *b)
{
    return ORDER(((const struct chunk *)a)->number, ((const struct chunk *)b)->number);
}

static bool fail_chunk_size(struct region chunk, uint64_t needed, struct error *error)
{
    return fail(error, chunk.size < needed ? ERROR_SHORT_SHARD : ERROR_DAMAGED,
                "%s: the chunk at byte %" PRIu64 " holds %" PRIu64 " of %" PRIu64
                " bytes; if it is being copied, wait and open it again; or " COPY_AGAIN,
                chunk.source->path, chunk.offset, chunk.size, needed);
}

/* Whether the chunks that are not among so many may be read as zeros. */
static bool allow_gaps(const struct tensor *tensor, const struct stored_array *array,
                       uint64_t count, struct error *error)
{
    const struct zarr_array *zarr = &array->zarr;
    const char *path = tensor->set->path;
    uint64_t absent = chunk_grid_cells(zarr->grid_shape, zarr->chunk_dims) - count;
    if (!absent)
        return true;
    if (array->stores_zeros)
        return fail(error, ERROR_MISSING_SHARD,
                    "%s is damaged: the shards of an array lack %" PRIu64 " chunk%s; " COPY_AGAIN,
                    path, absent, plural(absent));
    if (!zarr->fills_with_zeros)
        return fail(error, ERROR_UNSUPPORTED,
                    "%s: an array has a fill value other than zero for its absent chunks, which "
                    "smfs does not read; restore it with Orbax and save it again",
                    path);
    if (count && absent > LIMIT_UNWRITTEN_BYTES / zarr_chunk_size(zarr))
        return fail_over_limit(error, path, LIMIT_UNWRITTEN_BYTES,
                               "bytes that were never written among the chunks of a tensor");
    return true;
}

static bool list_chunks(const struct tensor *tensor, struct buffer *chunks, struct error *error)
{
    const struct stored_array *array = tensor->stored;
    bool verifies = tensor->set->verification != VERIFY_NEVER;
    if (!array->zarr.is_sharded) {
        buffer_add(chunks, array->pieces, array->count * sizeof *array->pieces);
        return buffer_ok(chunks, error);
    }
    for (size_t i = 0; i < array->count; i++)
        if (!keep_going(error) ||
            !shard_list(&array->zarr, &array->pieces[i], verifies, chunks, error))
            return false;
    sort_items(chunks->data, BUFFER_COUNT(chunks, struct chunk), sizeof(struct chunk),
               number_order);
    return true;
}

/* Points a chunk at its elements. */
static bool open_chunk(const struct stored_array *array, struct chunk *chunk, struct arena *arena,
                       struct error *error)
{
    uint64_t size = zarr_chunk_size(&array->zarr);
    if (!array->zarr.is_compressed)
        return chunk->stored.size == size || fail_chunk_size(chunk->stored, size, error);
    const struct source *frame = frame_open(array->frames, chunk->stored, size, arena, error);
    if (frame)
        chunk->stored = whole_of(frame);
    return frame;
}

static void *open_array(const void *subject, struct arena *arena, struct error *error)
{
    const struct tensor *tensor = subject;
    const struct stored_array *array = tensor->stored;
    AUTO(buffer_free) struct buffer chunks = {0};
    struct opened_array *opened = ARENA_NEW(arena, struct opened_array, 1, error);
    if (!opened || !list_chunks(tensor, &chunks, error))
        return NULL;
    opened->count = BUFFER_COUNT(&chunks, struct chunk);
    opened->chunks = arena_adopt(arena, &chunks, error);
    if (!opened->chunks || !allow_gaps(tensor, array, opened->count, error))
        return NULL;
    for (size_t i = 0; i < opened->count; i++)
        if (!open_chunk(array, &opened->chunks[i], arena, error))
            return NULL;
    struct chunk_grid grid = {.source = array->metadata,
                              .chunk_dims = array->zarr.chunk_dims,
                              .chunks = opened->chunks,
                              .count = opened->count,
                              .is_big_endian = array->zarr.is_big_endian};
    opened->tensor = *tensor;
    opened->tensor.shape = array->zarr.grid_shape;
    return store_in_chunks(&opened->tensor, &grid, arena, error) ? opened : NULL;
}

static const struct opened_array *opened_array_of(const struct tensor *tensor, struct error *error)
{
    return memo_get(tensor->set->memo, open_array, tensor, error);
}

static bool read_array(const struct tensor *tensor, uint64_t first, size_t count, void *out,
                       enum verification verification, struct error *error)
{
    const struct opened_array *opened = opened_array_of(tensor, error);
    return opened && tensor_read_elements(&opened->tensor, first, count, out, verification, error);
}

/* Reading a tensor through would stop short of the padding at the end of a frame. */
static bool verify_frames(const struct tensor *tensor, atomic_uint_least64_t *progress,
                          struct error *error)
{
    const struct opened_array *opened = opened_array_of(tensor, error);
    if (!opened)
        return tensor_blame(tensor, error);
    for (size_t i = 0; i < opened->count; i++) {
        if (!keep_going(error) || !frame_verify(opened->chunks[i].stored.source, error))
            return tensor_blame(tensor, error);
        if (progress)
            *progress += tensor_cost(tensor) / opened->count;
    }
    return true;
}

static struct region place_of_array(const struct tensor *tensor)
{
    const struct stored_array *array = tensor->stored;
    return array->pieces->stored;
}

static bool array_has_checksum(const struct tensor *tensor)
{
    const struct stored_array *array = tensor->stored;
    return array->has_checksum;
}

static const struct storage plain_storage = {
    .read = read_array,
    .place = place_of_array,
    .has_checksum = array_has_checksum,
};

static const struct storage compressed_storage = {
    .read = read_array,
    .verify = verify_frames,
    .place = place_of_array,
    .has_checksum = array_has_checksum,
};

static bool check_limits(const struct tensor *tensor, const struct zarr_array *zarr,
                         struct error *error)
{
    const char *path = tensor->set->path;
    uint64_t chunks;
    if (!multiply_fits(chunk_grid_cells(zarr->grid_shape, zarr->piece_dims), chunks_per_shard(zarr),
                       &chunks) ||
        chunks > LIMIT_ORBAX_CHUNKS)
        return fail_over_limit(error, path, LIMIT_ORBAX_CHUNKS, "chunks in one tensor");
    bool is_oversized = false;
    for (int axis = 0; axis < zarr->grid_shape.rank; axis++)
        is_oversized |= zarr->chunk_dims[axis] > zarr->grid_shape.dims[axis];
    if (is_oversized && zarr_chunk_size(zarr) > LARGEST_OVERSIZED_CHUNK)
        return fail_over_limit(error, path, LARGEST_OVERSIZED_CHUNK,
                               "bytes in a chunk that is longer than its tensor");
    return true;
}

/* Opens every file even after one has failed, so that all count among the model's own. */
static bool find_pieces(struct stored_array *array, struct key_store *store, struct span prefix,
                        struct buffer *pieces, struct error *error)
{
    const struct zarr_array *zarr = &array->zarr;
    struct value_range values = key_store_range(store, prefix);
    const struct fault *fault = NULL;
    array->has_checksum = true;
    for (size_t i = 0; i < values.count; i++) {
        const struct stored_value *value = &values.first[i];
        struct chunk piece = {0};
        if (!zarr_piece_number(zarr, span_from(value->key, prefix.size), &piece.number))
            continue;
        if (!keep_going(error))
            return false;
        if (key_store_locate(store, value, &piece.stored, error)) {
            array->has_checksum &= value->file->is_node || piece.stored.source->checksum;
            BUFFER_PUSH(pieces, piece);
        } else if (!error_is_permanent(error)) {
            return false;
        } else if (!fault) {
            fault = arena_fault(&store->arena, error);
            if (!fault)
                return false;
        }
    }
    return fault ? fail_with(error, fault) : buffer_ok(pieces, error);
}

bool array_has_gaps(const struct stored_array *array)
{
    return array->count < chunk_grid_cells(array->zarr.grid_shape, array->zarr.piece_dims);
}

static bool fail_first_gap(const struct stored_array *array, struct key_store *store,
                           struct span prefix, struct error *error)
{
    size_t number = 0;
    while (number < array->count && array->pieces[number].number == number)
        number++;
    AUTO(buffer_free) struct buffer key = {0};
    buffer_add_span(&key, prefix);
    zarr_print_piece_key(&key, &array->zarr, number);
    return buffer_ok(&key, error) && key_store_fail_missing(store, buffer_span(&key), error);
}

/* The size of a chunk without compression shows at once whether it is cut. */
static bool check_plain_sizes(const struct stored_array *array, struct error *error)
{
    uint64_t size = zarr_chunk_size(&array->zarr);
    if (array->zarr.is_compressed || array->zarr.is_sharded)
        return true;
    for (size_t i = 0; i < array->count; i++)
        if (array->pieces[i].stored.size != size)
            return fail_chunk_size(array->pieces[i].stored, size, error);
    return true;
}

bool store_array(struct tensor *tensor, struct stored_array *array, struct key_store *store,
                 struct span prefix, struct error *error)
{
    struct arena *arena = &store->model->arena;
    AUTO(buffer_free) struct buffer pieces = {0};
    if (!check_limits(tensor, &array->zarr, error) ||
        !find_pieces(array, store, prefix, &pieces, error))
        return false;
    array->count = BUFFER_COUNT(&pieces, struct chunk);
    sort_items(pieces.data, array->count, sizeof(struct chunk), number_order);
    array->pieces = arena_adopt(arena, &pieces, error);
    if (!array->pieces || !check_plain_sizes(array, error))
        return false;
    if (array_has_gaps(array) && (array->stores_zeros || store->loss))
        return fail_first_gap(array, store, prefix, error);
    if (!array->count) {
        struct chunk_grid empty = {.source = array->metadata};
        return allow_gaps(tensor, array, 0, error) && store_in_chunks(tensor, &empty, arena, error);
    }
    tensor->storage = array->zarr.is_compressed ? &compressed_storage : &plain_storage;
    tensor->stored = array;
    return true;
}
