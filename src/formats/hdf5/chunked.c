#include "formats/hdf5/chunked.h"

#include "base/interrupt.h"
#include "base/limits.h"
#include "base/thread.h"

#include <inttypes.h>
#include <stdio.h>

#define CACHE_BYTES (32 * MIB)

struct chunk {
    struct chunk_record record;
    struct cached_chunk *cached; /* under the cache's lock */
};

struct cached_chunk {
    struct buffer bytes;
    struct chunk *owner;
    struct cached_chunk *newer;
};

struct chunk_cache {
    pthread_mutex_t lock;
    struct cached_chunk *oldest, *newest;
    size_t bytes;
};

struct chunked {
    struct chunk_grid grid;
    struct chunk *chunks; /* by number */
    size_t count;
    size_t cache_bytes; /* enough for all the chunks that one row crosses */
};

/* A part of a tensor, from `start` up to `end` on each axis. */
struct box {
    int64_t start[HDF5_MAX_RANK];
    int64_t end[HDF5_MAX_RANK];
};

static struct chunk *drop_oldest(struct chunk_cache *cache)
{
    struct cached_chunk *oldest = cache->oldest;
    struct chunk *owner = oldest->owner;
    cache->oldest = oldest->newer;
    cache->bytes -= oldest->bytes.size + sizeof *oldest;
    buffer_free(&oldest->bytes);
    free(oldest);
    return owner;
}

static void cache_free(void *object)
{
    struct chunk_cache *cache = object;
    while (cache->oldest)
        drop_oldest(cache);
}

struct chunk_cache *chunk_cache_new(struct arena *arena, struct error *error)
{
    struct chunk_cache *cache = ARENA_NEW(arena, struct chunk_cache, 1, error);
    if (cache)
        cache->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    return cache && arena_defer(arena, cache_free, cache, error) ? cache : NULL;
}

/* Takes over the bytes, if they are wanted. */
static void cache_add(struct chunk_cache *cache, struct chunk *chunk, struct buffer *bytes,
                      size_t most_bytes)
{
    HOLD(&cache->lock);
    struct cached_chunk *added = chunk->cached ? NULL : malloc(sizeof *added);
    if (!added)
        return;
    while (cache->oldest && cache->bytes + bytes->size > most_bytes)
        drop_oldest(cache)->cached = NULL;
    *added = (struct cached_chunk){*bytes, chunk};
    *bytes = (struct buffer){0};
    *(cache->oldest ? &cache->newest->newer : &cache->oldest) = added;
    cache->newest = chunk->cached = added;
    cache->bytes += added->bytes.size + sizeof *added;
}

static bool decode(const struct chunk_grid *grid, const struct chunk_record *chunk, bool verify,
                   struct buffer *bytes, struct error *error)
{
    char *stored = buffer_room(bytes, chunk->size);
    if (!buffer_ok(bytes, error) ||
        !source_read(grid->source, chunk->offset, stored, chunk->size, error))
        return false;
    bytes->size = chunk->size;
    enum unfiltered outcome = pipeline_undo(&grid->pipeline, chunk->skipped_filters, verify, bytes);
    if (outcome == UNFILTERED_NO_MEMORY)
        return fail_memory(error);
    bool is_checksum = outcome == UNFILTERED_BAD_CHECKSUM;
    return outcome == UNFILTERED_WELL ||
           fail(error, is_checksum ? ERROR_CHECKSUM : ERROR_DAMAGED,
                "%s is damaged: the chunk at byte %" PRIu64 " %s; " COPY_AGAIN, grid->source->path,
                chunk->offset, is_checksum ? "fails its Fletcher-32 checksum" : "does not decode");
}

static void fill(char *out, size_t count, const char *element, size_t size)
{
    memcpy(out, element, size);
    for (size_t done = 1; done < count; done *= 2)
        memcpy(out + done * size, out, MIN(done, count - done) * size);
}

/* Moves an index on, in row-major order over the first axes of a box. False past its end. */
static bool advance(int64_t *index, const struct box *box, int axes)
{
    for (int axis = axes - 1; axis >= 0; axis--) {
        if (++index[axis] < box->end[axis])
            return true;
        index[axis] = box->start[axis];
    }
    return false;
}

/* Copies what a chunk has of the wanted box, which `out` holds. No bytes stand for the fill. */
static void copy_rows(const struct tensor *tensor, const int64_t *cell, const char *bytes,
                      const struct box *wanted, char *out)
{
    const struct chunk_grid *grid = &((const struct chunked *)tensor->stored)->grid;
    const int64_t *dims = grid->chunk_dims;
    int last = tensor->shape.rank - 1;
    struct box shared = {0};
    int64_t index[HDF5_MAX_RANK];
    for (int axis = 0; axis <= last; axis++) {
        index[axis] = shared.start[axis] = MAX(wanted->start[axis], cell[axis] * dims[axis]);
        shared.end[axis] = MIN(wanted->end[axis], (cell[axis] + 1) * dims[axis]);
    }
    size_t size = tensor->element_size;
    size_t run = (size_t)(shared.end[last] - shared.start[last]);
    do {
        size_t from = 0, to = 0;
        for (int axis = 0; axis <= last; axis++) {
            from = from * dims[axis] + (index[axis] - cell[axis] * dims[axis]);
            to = to * (wanted->end[axis] - wanted->start[axis]) + index[axis] - wanted->start[axis];
        }
        if (bytes)
            memcpy(out + to * size, bytes + from * size, run * size);
        else
            fill(out + to * size, run, grid->fill, size);
    } while (advance(index, &shared, last));
}

static int number_order(const void *number, const void *chunk)
{
    return ORDER(*(const uint64_t *)number, ((const struct chunk *)chunk)->record.number);
}

static bool read_cell(const struct tensor *tensor, const int64_t *cell, const struct box *wanted,
                      char *out, bool verify, struct error *error)
{
    const struct chunked *stored = tensor->stored;
    const struct chunk_grid *grid = &stored->grid;
    uint64_t number = 0;
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        number = number * divide_up(tensor->shape.dims[axis], grid->chunk_dims[axis]) + cell[axis];
    struct chunk *chunk =
        bsearch(&number, stored->chunks, stored->count, sizeof *chunk, number_order);
    {
        HOLD(&grid->cache->lock);
        if (!chunk || chunk->cached) {
            copy_rows(tensor, cell, chunk ? chunk->cached->bytes.data : NULL, wanted, out);
            return true;
        }
    }
    AUTO(buffer_free) struct buffer bytes = {0};
    if (!keep_going(error) || !decode(grid, &chunk->record, verify, &bytes, error))
        return false;
    copy_rows(tensor, cell, bytes.data, wanted, out);
    cache_add(grid->cache, chunk, &bytes, stored->cache_bytes);
    return true;
}

/* The largest box that is a run of elements from `first`, and has no more than `count`. */
static size_t box_from(struct shape shape, uint64_t first, size_t count, struct box *box)
{
    shape_unravel(shape, first, box->start);
    size_t elements = 1;
    bool is_whole = true;
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        int64_t left = shape.dims[axis] - box->start[axis];
        int64_t length = is_whole ? MIN(left, (int64_t)(count / elements)) : 1;
        box->end[axis] = box->start[axis] + length;
        elements *= (size_t)length;
        is_whole &= length == shape.dims[axis];
    }
    return elements;
}

static bool read_chunked(const struct tensor *tensor, uint64_t first, size_t count, void *out,
                         enum verification verification, struct error *error)
{
    const struct chunked *stored = tensor->stored;
    const struct chunk_grid *grid = &stored->grid;
    /* What one caller decodes, others are served, so only the set can waive the checksum. */
    bool verify = tensor->set->verification != VERIFY_NEVER;
    if (!stored->count)
        fill(out, count, grid->fill, tensor->element_size);
    for (size_t done = 0; stored->count && done < count;) {
        struct box wanted, cells;
        int64_t cell[HDF5_MAX_RANK];
        char *part = (char *)out + done * tensor->element_size;
        done += box_from(tensor->shape, first + done, count - done, &wanted);
        for (int axis = 0; axis < tensor->shape.rank; axis++) {
            cell[axis] = cells.start[axis] = wanted.start[axis] / grid->chunk_dims[axis];
            cells.end[axis] = (int64_t)divide_up(wanted.end[axis], grid->chunk_dims[axis]);
        }
        do {
            if (!read_cell(tensor, cell, &wanted, part, verify, error))
                return false;
        } while (advance(cell, &cells, tensor->shape.rank));
    }
    if (grid->is_big_endian)
        dtype_swap_bytes(tensor_dtype(tensor), out, count * tensor->element_size);
    return true;
}

static bool verify_chunks(const struct tensor *tensor, atomic_uint_least64_t *progress,
                          struct error *error)
{
    const struct chunked *stored = tensor->stored;
    for (const struct chunk *chunk = stored->chunks; chunk < stored->chunks + stored->count;
         chunk++) {
        AUTO(buffer_free) struct buffer bytes = {0};
        if (!keep_going(error) || !decode(&stored->grid, &chunk->record, true, &bytes, error))
            return tensor_blame(tensor, error);
        if (progress)
            *progress += bytes.size;
    }
    return true;
}

static uint64_t cost_of_chunks(const struct tensor *tensor)
{
    const struct chunked *stored = tensor->stored;
    return stored->count * stored->grid.pipeline.chunk_size;
}

static struct region place_of_chunks(const struct tensor *tensor)
{
    const struct chunked *stored = tensor->stored;
    return (struct region){stored->grid.source, stored->count ? stored->chunks->record.offset : 0};
}

static bool chunks_have_checksum(const struct tensor *tensor)
{
    const struct chunk_grid *grid = &((const struct chunked *)tensor->stored)->grid;
    return grid->source->checksum || pipeline_has_checksum(&grid->pipeline);
}

static bool count_unwritten(const struct tensor *tensor, uint64_t *repeats, struct error *error)
{
    const struct chunked *stored = tensor->stored;
    *repeats = stored->count || !tensor->elements ? 0 : tensor->elements - 1;
    return true;
}

/* Reading it through decodes every chunk once, which verifies it. */
static const struct storage full_storage = {
    .read = read_chunked,
    .place = place_of_chunks,
    .has_checksum = chunks_have_checksum,
};

static const struct storage sparse_storage = {
    .read = read_chunked,
    .verify = verify_chunks,
    .cost = cost_of_chunks,
    .place = place_of_chunks,
    .has_checksum = chunks_have_checksum,
    .count_repeats = count_unwritten,
};

/* How many chunks lie side by side along the axes from that one on. */
static uint64_t chunks_from(const struct tensor *tensor, const int64_t *chunk_dims, int axis)
{
    uint64_t count = 1;
    for (; axis < tensor->shape.rank; axis++)
        count *= divide_up(tensor->shape.dims[axis], chunk_dims[axis]);
    return count;
}

/* Row-major reading comes back to a chunk only along the first axis on which it has depth. */
static size_t size_cache(const struct tensor *tensor, const struct chunk_grid *grid)
{
    int axis = 0;
    while (axis < tensor->shape.rank && grid->chunk_dims[axis] == 1)
        axis++;
    uint64_t bytes;
    if (!multiply_fits(chunks_from(tensor, grid->chunk_dims, axis + 1),
                       2 * grid->pipeline.chunk_size, &bytes))
        bytes = UINT64_MAX;
    return MAX(MIN(bytes, LIMIT_HDF5_CHUNK_BYTES), CACHE_BYTES);
}

/* Works out the pipeline's sizes, and rejects the tensor if its chunks cannot all be read. */
static bool check_chunks(struct tensor_list *list, struct tensor *tensor, struct chunked *stored,
                         struct error *error)
{
    struct chunk_grid *grid = &stored->grid;
    char what[160];
    uint64_t elements, end = 0;
    if (!grid->chunk_dims || !tensor->shape.rank ||
        !shape_elements((struct shape){grid->chunk_dims, tensor->shape.rank}, &elements) ||
        !elements)
        return tensor_list_reject(list, tensor, ERROR_DAMAGED,
                                  "has a damaged shape of chunks; " COPY_AGAIN, error);
    if (elements > LIMIT_HDF5_CHUNK_BYTES / tensor->element_size) {
        snprintf(what, sizeof what, "has chunks of more than %zu bytes; rewrite it with h5repack",
                 LIMIT_HDF5_CHUNK_BYTES);
        return tensor_list_reject(list, tensor, ERROR_LIMIT, what, error);
    }
    grid->pipeline.element_size = tensor->element_size;
    grid->pipeline.chunk_size = elements * tensor->element_size;
    stored->cache_bytes = size_cache(tensor, grid);
    uint64_t cells = chunks_from(tensor, grid->chunk_dims, 0);
    /* A few bytes could stand for terabytes, all of which smtool check would have to look at. */
    if (cells - MIN(cells, stored->count) >
        LIMIT_HDF5_UNWRITTEN_BYTES / grid->pipeline.chunk_size) {
        snprintf(
            what, sizeof what,
            "has more than %zu bytes that were never written among its chunks; read it with h5py",
            LIMIT_HDF5_UNWRITTEN_BYTES);
        return tensor_list_reject(list, tensor, ERROR_LIMIT, what, error);
    }
    tensor->storage = stored->count == cells ? &full_storage : &sparse_storage;
    for (size_t i = 0; i < stored->count; i++) {
        const struct chunk_record *chunk = &stored->chunks[i].record;
        if ((i && chunk->number <= stored->chunks[i - 1].record.number) || chunk->number >= cells ||
            chunk->size > pipeline_bound(&grid->pipeline) || chunk->offset > INT64_MAX)
            return tensor_list_reject(list, tensor, ERROR_DAMAGED,
                                      "has a damaged index of chunks; " COPY_AGAIN, error);
        end = MAX(end, chunk->offset + chunk->size);
    }
    snprintf(what, sizeof what,
             "is cut: the file holds %" PRIu64 " of %" PRIu64 " bytes; " COPY_AGAIN,
             grid->source->size, end);
    return end <= grid->source->size ||
           tensor_list_reject(list, tensor, ERROR_SHORT_SHARD, what, error);
}

bool store_in_chunks(struct tensor_list *list, struct tensor *tensor, const struct chunk_grid *grid,
                     const struct chunk_record *records, size_t count, struct error *error)
{
    if (tensor->fault)
        return true;
    struct chunked *stored = ARENA_NEW(list->arena, struct chunked, 1, error);
    struct chunk *chunks = stored ? ARENA_NEW(list->arena, struct chunk, count, error) : NULL;
    if (!chunks)
        return false;
    for (size_t i = 0; i < count; i++)
        chunks[i].record = records[i];
    *stored = (struct chunked){*grid, chunks, count};
    tensor->storage = &sparse_storage;
    tensor->stored = stored;
    return !count || check_chunks(list, tensor, stored, error);
}
