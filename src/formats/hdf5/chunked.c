#include "formats/hdf5/chunked.h"

#include "base/limits.h"

#include <inttypes.h>
#include <stdio.h>

_Static_assert(HDF5_MAX_RANK <= CHUNK_GRID_MAX_RANK, "any dataset fits a grid");

struct filter_codec {
    struct chunk_codec codec;
    struct pipeline pipeline;
};

static bool undo_filters(const struct chunk_codec *codec, const struct chunk *chunk, bool verifies,
                         struct buffer *bytes, struct error *error)
{
    const struct pipeline *pipeline = &((const struct filter_codec *)codec)->pipeline;
    enum unfiltered outcome = pipeline_undo(pipeline, chunk->variant, verifies, bytes);
    if (outcome == UNFILTERED_WELL)
        return true;
    if (outcome == UNFILTERED_NO_MEMORY)
        return fail_memory(error);
    bool is_checksum = outcome == UNFILTERED_BAD_CHECKSUM;
    return fail(error, is_checksum ? ERROR_CHECKSUM : ERROR_DAMAGED,
                "%s is damaged: the chunk at byte %" PRIu64 " %s; " COPY_AGAIN,
                chunk->stored.source->path, chunk->stored.offset,
                is_checksum ? "fails its Fletcher-32 checksum" : "does not decode");
}

/* Works out the pipeline's sizes, and rejects the tensor if its chunks cannot all be read. */
static bool check_chunks(struct tensor_list *list, struct tensor *tensor,
                         const struct chunked_dataset *dataset, struct pipeline *pipeline,
                         struct error *error)
{
    char what[160];
    struct shape chunk_shape = {.dims = dataset->chunk_dims, .rank = tensor->shape.rank};
    uint64_t elements;
    if (!chunk_shape.dims || !chunk_shape.rank || !shape_elements(chunk_shape, &elements) ||
        !elements)
        return tensor_list_reject(list, tensor, ERROR_DAMAGED,
                                  "has a damaged shape of chunks; " COPY_AGAIN, error);
    if (elements > LIMIT_HDF5_CHUNK_BYTES / tensor->element_size) {
        snprintf(what, sizeof what, "has chunks of more than %zu bytes; rewrite it with h5repack",
                 LIMIT_HDF5_CHUNK_BYTES);
        return tensor_list_reject(list, tensor, ERROR_LIMIT, what, error);
    }
    pipeline->element_size = tensor->element_size;
    pipeline->chunk_size = elements * tensor->element_size;
    uint64_t cells = chunk_grid_cells(tensor->shape, dataset->chunk_dims);
    /* A few bytes could stand for terabytes, all of which smtool check would have to look at. */
    if (cells - MIN(cells, dataset->count) > LIMIT_UNWRITTEN_BYTES / pipeline->chunk_size) {
        snprintf(
            what, sizeof what,
            "has more than %zu bytes that were never written among its chunks; read it with h5py",
            LIMIT_UNWRITTEN_BYTES);
        return tensor_list_reject(list, tensor, ERROR_LIMIT, what, error);
    }
    uint64_t end = 0;
    for (size_t i = 0; i < dataset->count; i++) {
        const struct chunk_record *chunk = &dataset->chunks[i];
        if ((i && chunk->number <= chunk[-1].number) || chunk->number >= cells ||
            chunk->size > pipeline_bound(pipeline) || chunk->offset > INT64_MAX)
            return tensor_list_reject(list, tensor, ERROR_DAMAGED,
                                      "has a damaged index of chunks; " COPY_AGAIN, error);
        end = MAX(end, chunk->offset + chunk->size);
    }
    if (end <= dataset->source->size)
        return true;
    snprintf(what, sizeof what,
             "is cut: the file holds %" PRIu64 " of %" PRIu64 " bytes; " COPY_AGAIN,
             dataset->source->size, end);
    return tensor_list_reject(list, tensor, ERROR_SHORT_SHARD, what, error);
}

static bool lies_plainly(const struct chunked_dataset *dataset, const struct pipeline *pipeline)
{
    for (size_t i = 0; i < dataset->count; i++)
        if (dataset->chunks[i].size != pipeline->chunk_size)
            return false;
    return !pipeline->count;
}

static struct chunk *chunks_of(const struct chunked_dataset *dataset, struct arena *arena,
                               struct error *error)
{
    struct chunk *chunks = ARENA_NEW(arena, struct chunk, dataset->count, error);
    for (size_t i = 0; chunks && i < dataset->count; i++) {
        const struct chunk_record *record = &dataset->chunks[i];
        chunks[i] = (struct chunk){
            .number = record->number,
            .stored = {.source = dataset->source, .offset = record->offset, .size = record->size},
            .variant = record->skipped_filters};
    }
    return chunks;
}

bool store_chunked_dataset(struct tensor_list *list, struct tensor *tensor,
                           const struct chunked_dataset *dataset, struct error *error)
{
    const struct dataset_record *record = dataset->record;
    struct filter_codec *filters = ARENA_NEW(list->arena, struct filter_codec, 1, error);
    if (!filters)
        return false;
    filters->codec = (struct chunk_codec){.decode = undo_filters, .kept = dataset->kept};
    struct pipeline *pipeline = &filters->pipeline;
    pipeline->count = MIN(record->filter_count, HDF5_MAX_FILTERS);
    memcpy(pipeline->filters, record->filters, sizeof record->filters);
    if (dataset->count && !check_chunks(list, tensor, dataset, pipeline, error))
        return false;
    if (tensor->fault)
        return true;

    struct chunk_grid grid = {.source = dataset->source,
                              .chunk_dims = dataset->chunk_dims,
                              .chunks = chunks_of(dataset, list->arena, error),
                              .count = dataset->count,
                              .codec = lies_plainly(dataset, pipeline) ? NULL : &filters->codec,
                              .has_checksum =
                                  dataset->source->checksum || pipeline_has_checksum(pipeline),
                              .is_big_endian = record->is_big_endian};
    memcpy(grid.fill, record->fill, sizeof record->fill);
    return grid.chunks && store_in_chunks(tensor, &grid, list->arena, error);
}
