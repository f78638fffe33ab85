#include "formats/dcp/tensors.h"

#include "base/limits.h"
#include "formats/dcp/piece.h"
#include "io/block_cache.h"
#include "tensor/tensor_list.h"

#define WORTHWHILE_READ (16 * KIB)
#define USUAL_LARGEST_TILE (16 * MIB)

static struct save_piece *pieces_of(const struct tensor *tensor)
{
    return tensor->stored;
}

static bool read_joined(const struct tensor *tensor, uint64_t first, size_t count, void *out,
                        enum verification verification, struct error *error)
{
    const struct tiling *tiling = &pieces_of(tensor)->entry->tiling;
    size_t element_size = tensor->element_size;
    if (tiling->owner)
        return tiles_read(tiling, first * element_size, out, count * element_size, error);
    return partitions_read(&piece_partitions, tensor, first, count, out, verification, error);
}

static bool fill_tile(const struct tile *tile, unsigned share, char *out, struct error *error)
{
    const struct tensor *tensor = tile->owner;
    return partitions_read(&piece_partitions, tensor, tile->start / tensor->element_size,
                           tile->size / tensor->element_size, out, tensor->set->verification,
                           error);
}

/* Where many pieces lie side by side, a short read of the whole takes a few bytes from each. Where
 * they are compressed and do not fit in the cache together, it decompresses them all. */
static size_t best_tile_size(const struct tensor *tensor)
{
    const struct save_piece *pieces = pieces_of(tensor);
    size_t abreast = 0;
    while (abreast < tensor->partitions && pieces[abreast].box->start == 0)
        abreast++;
    uint64_t piece_size = box_elements(tensor->shape, pieces->box) * tensor->element_size;
    uint64_t run_size = box_run_length(tensor->shape, pieces->box) * tensor->element_size;
    if (pieces->form == PIECE_ZSTD && abreast > 1 && piece_size > BLOCK_BUDGET / 2 / abreast)
        return LARGEST_TILE;
    return run_size < WORTHWHILE_READ ? MIN(abreast * WORTHWHILE_READ, USUAL_LARGEST_TILE) : 0;
}

static bool choose_tiles(struct tensor *tensor, struct arena *arena, struct error *error)
{
    size_t size = !tensor->fault && tensor->partitions > 1 ? best_tile_size(tensor) : 0;
    if (size <= CHUNK_BYTES)
        return true;
    pieces_of(tensor)->entry->tiling =
        (struct tiling){.owner = tensor,
                        .tile_size = size,
                        .period = tensor->elements * tensor->element_size,
                        .fill = fill_tile};
    return arena_defer(arena, tiles_forget, tensor, error);
}

static bool verify(const struct tensor *tensor, atomic_uint_least64_t *progress,
                   struct error *error)
{
    for (size_t i = 0; i < tensor->partitions; i++) {
        struct save_piece *piece = &pieces_of(tensor)[i];
        if (!piece_verify(piece, error))
            return tensor_blame(tensor, error);
        if (progress)
            *progress += box_elements(tensor->shape, piece->box) * tensor->element_size;
    }
    return true;
}

/* Where in its file the elements lie is known only once a piece has been opened. */
static struct region place(const struct tensor *tensor)
{
    const struct save_piece *pieces = pieces_of(tensor);
    for (size_t i = 0; i < tensor->partitions; i++)
        if (pieces[i].is_damaged)
            return (struct region){.source = pieces[i].file->source};
    return (struct region){.source = tensor->partitions ? pieces->file->source : NULL};
}

static bool has_checksum(const struct tensor *tensor)
{
    for (size_t i = 0; i < tensor->partitions; i++)
        if (pieces_of(tensor)[i].lacks_checksum)
            return false;
    return true;
}

static const struct storage joined = {
    .read = read_joined, .verify = verify, .place = place, .has_checksum = has_checksum};

static bool check_pieces_are_there(const struct tensor *tensor, struct error *error)
{
    for (size_t i = 0; i < tensor->partitions; i++)
        if (!piece_is_there(&pieces_of(tensor)[i], error))
            return tensor_blame(tensor, error);
    return true;
}

static bool store_joined(struct tensor_list *list, struct tensor *tensor,
                         const struct save_entry *entry, struct error *error)
{
    if (entry->flaw)
        return tensor_list_reject(list, tensor, entry->flaw->code, entry->flaw->message, error);
    if (entry->dtype == DTYPE_OBJECT)
        return tensor_list_reject(list, tensor, ERROR_UNSUPPORTED,
                                  "has a type that smfs lacks; convert it in PyTorch, and save it "
                                  "again",
                                  error);
    if (entry_piece_count(entry) > LIMIT_SLICES)
        return tensor_list_reject(list, tensor, ERROR_LIMIT,
                                  "has more pieces than the limit; see LIMITS in smfs(1)", error);
    tensor->storage = &joined;
    tensor->stored = entry_pieces(entry);
    tensor->partitions = (uint32_t)entry_piece_count(entry);
    if (dtype_is_for_quantizing(tensor->dtype)) /* each piece has scales of its own */
        tensor->undecoded = UNDECODED_SCALES_UNREAD;
    if (partitions_arrange(&piece_partitions, tensor, error) &&
        check_pieces_are_there(tensor, error))
        return true;
    tensor->fault = arena_fault(list->arena, error);
    return tensor->fault;
}

bool save_list_tensors(const struct save *save, struct model *model, struct error *error)
{
    AUTO(tensor_list_free)
    struct tensor_list list = {.set = &model->tensors, .arena = &model->arena};
    for (size_t i = 0; i < save_entry_count(save); i++) {
        const struct save_entry *entry = save_entry_at(save, i);
        if (!entry->is_tensor)
            continue;
        struct tensor *tensor =
            tensor_list_add(&list, entry->key, entry->dtype, entry->shape, error);
        if (!tensor)
            return false;
        if (!tensor->fault && !store_joined(&list, tensor, entry, error))
            return false;
    }
    struct tensor *tensors = tensor_list_finish(&list, error);
    for (size_t i = 0; tensors && i < model->tensors.count; i++)
        if (!choose_tiles(&tensors[i], &model->arena, error))
            return false;
    return tensors;
}
