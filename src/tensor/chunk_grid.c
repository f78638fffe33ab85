#include "tensor/chunk_grid.h"

#include "base/interrupt.h"
#include "tensor/tiles.h"

#define TILE_BYTES (8 * MIB)
#define LEAST_POSTPONED (4 * KIB) /* a smaller chunk is soon decoded */
#define MOST_READ_IN_TURN 8 /* chunks without a codec; with more, each read would be too small */

struct chunked {
    struct chunk_grid grid;
    struct shape shape;
    size_t element_size;
    size_t chunk_size;
    bool is_wide; /* one row crosses more chunks than can be kept at hand */
    bool verifies;
};

/* A part of a tensor, from `start` up to `end` on each axis. */
struct box {
    int64_t start[CHUNK_GRID_MAX_RANK];
    int64_t end[CHUNK_GRID_MAX_RANK];
};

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

/* What one chunk has of the box that is being read. */
struct overlap_copy {
    const struct chunked *stored;
    const int64_t *cell; /* the chunk's place in the grid */
    const struct box *wanted;
    char *out; /* holds the wanted box */
    struct box shared;
    size_t skipped; /* elements at the start of the chunk that are not at hand */
};

static struct box shared_box(const struct overlap_copy *copy)
{
    const int64_t *dims = copy->stored->grid.chunk_dims;
    struct box shared = {0};
    for (int axis = 0; axis < copy->stored->shape.rank; axis++) {
        shared.start[axis] = MAX(copy->wanted->start[axis], copy->cell[axis] * dims[axis]);
        shared.end[axis] = MIN(copy->wanted->end[axis], (copy->cell[axis] + 1) * dims[axis]);
    }
    return shared;
}

/* The number within the chunk of the element with that index in the tensor. */
static size_t position_in_chunk(const struct overlap_copy *copy, const int64_t *index)
{
    const int64_t *dims = copy->stored->grid.chunk_dims;
    size_t position = 0;
    for (int axis = 0; axis < copy->stored->shape.rank; axis++)
        position = position * dims[axis] + (index[axis] - copy->cell[axis] * dims[axis]);
    return position;
}

/* No bytes stand for the fill. */
static void copy_rows(const struct overlap_copy *copy, const char *bytes)
{
    const struct chunk_grid *grid = &copy->stored->grid;
    const struct box *wanted = copy->wanted;
    int last = copy->stored->shape.rank - 1;
    int64_t index[CHUNK_GRID_MAX_RANK];
    memcpy(index, copy->shared.start, sizeof index);
    size_t size = copy->stored->element_size;
    size_t run = (size_t)(copy->shared.end[last] - copy->shared.start[last]);
    do {
        size_t from = position_in_chunk(copy, index) - copy->skipped;
        size_t to = 0;
        for (int axis = 0; axis <= last; axis++)
            to = to * (wanted->end[axis] - wanted->start[axis]) + index[axis] - wanted->start[axis];
        if (bytes)
            memcpy(copy->out + to * size, bytes + from * size, run * size);
        else
            fill(copy->out + to * size, run, grid->fill, size);
    } while (advance(index, &copy->shared, last));
}

static struct chunk_reader reader_of(const struct chunked *stored)
{
    return (struct chunk_reader){.codec = stored->grid.codec,
                                 .chunk_size = stored->chunk_size,
                                 .verifies = stored->verifies};
}

/* Takes only the stretch of the chunk from the first wanted element to the last. */
static bool copy_from_part(struct overlap_copy *copy, struct chunk *chunk, struct error *error)
{
    int64_t last[CHUNK_GRID_MAX_RANK] = {0};
    for (int axis = 0; axis < copy->stored->shape.rank; axis++)
        last[axis] = copy->shared.end[axis] - 1;
    size_t element_size = copy->stored->element_size;
    copy->skipped = position_in_chunk(copy, copy->shared.start);
    size_t size = (position_in_chunk(copy, last) + 1 - copy->skipped) * element_size;
    AUTO(free_pointer) char *part = malloc(size);
    if (!part)
        return fail_memory(error);
    if (!chunk_read_part(reader_of(copy->stored), chunk, copy->skipped * element_size, part, size,
                         error))
        return false;
    copy_rows(copy, part);
    return true;
}

static int number_order(const void *number, const void *chunk)
{
    return ORDER(*(const uint64_t *)number, ((const struct chunk *)chunk)->number);
}

struct cell {
    int64_t index[CHUNK_GRID_MAX_RANK];
};

/* Given a list, it puts the cell there rather than wait for a chunk that another thread decodes. */
static bool read_cell(struct overlap_copy copy, struct buffer *postponed, struct error *error)
{
    const struct chunked *stored = copy.stored;
    uint64_t number = 0;
    for (int axis = 0; axis < stored->shape.rank; axis++)
        number = number * divide_up(stored->shape.dims[axis], stored->grid.chunk_dims[axis]) +
                 copy.cell[axis];
    struct chunk *chunk =
        bsearch(&number, stored->grid.chunks, stored->grid.count, sizeof *chunk, number_order);
    copy.shared = shared_box(&copy);
    if (!chunk) {
        copy_rows(&copy, NULL);
        return true;
    }
    if (stored->is_wide || !stored->grid.codec)
        return copy_from_part(&copy, chunk, error);
    bool is_slow = stored->chunk_size >= LEAST_POSTPONED;
    if (postponed && is_slow && chunk_is_busy(reader_of(stored), chunk)) {
        buffer_add(postponed, copy.cell, sizeof(struct cell));
        return buffer_ok(postponed, error);
    }
    AUTO(block_release) struct block *decoded = chunk_get(reader_of(stored), chunk, error);
    if (!decoded)
        return false;
    copy_rows(&copy, decoded->bytes.data);
    return true;
}

/* Threads that need the same chunks each decode some, and come back for the others. */
static bool read_cells(struct overlap_copy copy, const struct box *cells, struct error *error)
{
    AUTO(buffer_free) struct buffer postponed = {0};
    struct cell cell;
    memcpy(cell.index, cells->start, sizeof cell.index);
    copy.cell = cell.index;
    do {
        if (!read_cell(copy, &postponed, error))
            return false;
    } while (advance(cell.index, cells, copy.stored->shape.rank));
    for (size_t i = 0; i < BUFFER_COUNT(&postponed, struct cell); i++) {
        copy.cell = BUFFER_ITEMS(&postponed, struct cell)[i].index;
        if (!read_cell(copy, NULL, error))
            return false;
    }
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

static bool read_boxes(const struct chunked *stored, uint64_t first, size_t count, char *out,
                       struct error *error)
{
    const struct chunk_grid *grid = &stored->grid;
    for (size_t done = 0; done < count;) {
        struct box wanted, cells;
        struct overlap_copy copy = {
            .stored = stored, .wanted = &wanted, .out = out + done * stored->element_size};
        done += box_from(stored->shape, first + done, count - done, &wanted);
        for (int axis = 0; axis < stored->shape.rank; axis++) {
            cells.start[axis] = wanted.start[axis] / grid->chunk_dims[axis];
            cells.end[axis] = (int64_t)divide_up(wanted.end[axis], grid->chunk_dims[axis]);
        }
        if (!read_cells(copy, &cells, error))
            return false;
    }
    return true;
}

static bool fill_tile(const struct tile *tile, unsigned share, char *out, struct error *error)
{
    const struct chunked *stored = tile->owner;
    size_t element_size = stored->element_size;
    return keep_going(error) &&
           read_boxes(stored, tile->start / element_size, tile->size / element_size, out, error);
}

static bool read_elements(const struct tensor *tensor, uint64_t first, size_t count, char *out,
                          struct error *error)
{
    const struct chunked *stored = tensor->stored;
    size_t element_size = tensor->element_size;
    if (!stored->grid.count) {
        fill(out, count, stored->grid.fill, element_size);
        return true;
    }
    if (!stored->is_wide)
        return read_boxes(stored, first, count, out, error);
    /* A few rows take only a few bytes from each chunk, so many are gathered at once. */
    struct tiling tiling = {.owner = stored,
                            .tile_size = TILE_BYTES,
                            .period = tensor->elements * element_size,
                            .fill = fill_tile};
    return tiles_read(&tiling, first * element_size, out, count * element_size, error);
}

static bool read_chunked(const struct tensor *tensor, uint64_t first, size_t count, void *out,
                         enum verification verification, struct error *error)
{
    const struct chunked *stored = tensor->stored;
    const struct chunk_grid *grid = &stored->grid;
    size_t size = count * tensor->element_size;
    if (stored->verifies && !source_verify(grid->source, error))
        return false;
    if (!read_elements(tensor, first, count, out, error))
        return false;
    if (grid->is_big_endian)
        dtype_swap_bytes(tensor_dtype(tensor), out, size);
    return true;
}

static bool verify_chunks(const struct tensor *tensor, atomic_uint_least64_t *progress,
                          struct error *error)
{
    const struct chunked *stored = tensor->stored;
    struct chunk_reader reader = reader_of(stored);
    reader.verifies = true;
    if (!source_verify(stored->grid.source, error))
        return tensor_blame(tensor, error);
    for (size_t i = 0; i < stored->grid.count; i++) {
        if (!chunk_verify(reader, &stored->grid.chunks[i], error))
            return tensor_blame(tensor, error);
        if (progress)
            *progress += stored->chunk_size;
    }
    return true;
}

static uint64_t cost_of_chunks(const struct tensor *tensor)
{
    const struct chunked *stored = tensor->stored;
    return stored->grid.count * stored->chunk_size;
}

static struct region place_of_chunks(const struct tensor *tensor)
{
    const struct chunked *stored = tensor->stored;
    const struct chunk_grid *grid = &stored->grid;
    return grid->count ? grid->chunks->stored : (struct region){.source = grid->source};
}

static bool chunks_have_checksum(const struct tensor *tensor)
{
    return ((const struct chunked *)tensor->stored)->grid.has_checksum;
}

static bool count_unwritten(const struct tensor *tensor, uint64_t *repeats, struct error *error)
{
    const struct chunked *stored = tensor->stored;
    *repeats = stored->grid.count || !tensor->elements ? 0 : tensor->elements - 1;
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
static uint64_t chunks_from(struct shape shape, const int64_t *chunk_dims, int axis)
{
    uint64_t count = 1;
    for (; axis < shape.rank; axis++)
        count *= divide_up(shape.dims[axis], chunk_dims[axis]);
    return count;
}

uint64_t chunk_grid_cells(struct shape shape, const int64_t *chunk_dims)
{
    return chunks_from(shape, chunk_dims, 0);
}

/* Row-major reading comes back to a chunk only along the first axis on which it has depth. */
static bool is_too_wide(const struct chunked *stored)
{
    const int64_t *chunk_dims = stored->grid.chunk_dims;
    int axis = 0;
    while (axis < stored->shape.rank && chunk_dims[axis] == 1)
        axis++;
    uint64_t across = chunks_from(stored->shape, chunk_dims, axis + 1);
    if (!stored->grid.codec)
        return across > MOST_READ_IN_TURN;
    size_t chunk_size = MAX(stored->chunk_size, sizeof(struct block));
    return across > 1 && across > CHUNK_WORKING_SET / 2 / chunk_size;
}

bool store_in_chunks(struct tensor *tensor, const struct chunk_grid *grid, struct arena *arena,
                     struct error *error)
{
    struct chunked *stored = ARENA_NEW(arena, struct chunked, 1, error);
    if (!stored)
        return false;
    /* What one caller decodes, others are served, so only the set can waive the checksum. */
    *stored = (struct chunked){.grid = *grid,
                               .shape = tensor->shape,
                               .element_size = tensor->element_size,
                               .chunk_size = tensor->element_size,
                               .verifies = tensor->set->verification != VERIFY_NEVER};
    tensor->storage = &sparse_storage;
    tensor->stored = stored;
    if (!grid->count)
        return true;
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        stored->chunk_size *= (size_t)grid->chunk_dims[axis];
    if (grid->count == chunk_grid_cells(tensor->shape, grid->chunk_dims))
        tensor->storage = &full_storage;
    stored->is_wide = is_too_wide(stored);
    return !stored->is_wide || arena_defer(arena, tiles_forget, stored, error);
}
