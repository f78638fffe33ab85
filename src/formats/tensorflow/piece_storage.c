#include "formats/tensorflow/piece_storage.h"

#include "base/crc32c.h"
#include "formats/tensorflow/piece_strings.h"
#include "model/names/name_index.h"

static bool read_elements(const struct tensor *tensor, uint64_t first, size_t count, void *out,
                          enum verification verification, struct error *error)
{
    return partitions_read(&pieces_as_partitions, tensor, first, count, out, verification, error);
}

static bool verify(const struct tensor *tensor, atomic_uint_least64_t *progress,
                   struct error *error)
{
    struct piece *pieces = pieces_of(tensor);
    for (size_t i = 0; i < tensor->partitions; i++)
        if (!kind_of(pieces)->verify(&pieces[i], progress, error))
            return false;
    return true;
}

static uint64_t cost(const struct tensor *tensor)
{
    const struct piece *pieces = pieces_of(tensor);
    uint64_t total = 0;
    for (size_t i = 0; i < tensor->partitions; i++)
        total += kind_of(pieces)->cost(&pieces[i]);
    return total;
}

/* Where a V1 piece lies is known only once its block has been read. */
static struct region place_of_piece(const struct piece *piece)
{
    return kind_of(piece)->has_own_crc
               ? (struct region){piece->shard->source, piece->offset, piece->size}
               : (struct region){piece->shard->source};
}

static struct region place(const struct tensor *tensor)
{
    const struct piece *pieces = pieces_of(tensor);
    for (size_t i = 0; i < tensor->partitions; i++) {
        struct region region = place_of_piece(&pieces[i]);
        if (!region.source || pieces[i].verdict == VERDICT_DAMAGED ||
            !range_fits(region.offset, region.size, region.source->size))
            return region;
    }
    return tensor->partitions ? place_of_piece(pieces) : (struct region){0};
}

static bool has_checksum(const struct tensor *tensor)
{
    return !tensor->partitions || kind_of(pieces_of(tensor))->has_checksum;
}

static bool stored_crc32c(const struct tensor *tensor, uint32_t *crc)
{
    size_t element_size = tensor->element_size;
    *crc = 0;
    for (size_t i = 0; i < tensor->partitions; i++) {
        const struct piece *piece = &pieces_of(tensor)[i];
        uint64_t end;
        if (!kind_of(piece)->has_own_crc || (piece->shard->big_endian && element_size > 1) ||
            !box_is_contiguous(tensor->shape, piece->box, &end))
            return false;
        *crc ^= crc32c_share(piece->crc, (tensor->elements - end) * element_size);
    }
    return element_size;
}

static bool count_repeats(const struct tensor *tensor, uint64_t *repeats, struct error *error)
{
    struct piece *piece = pieces_of(tensor);
    struct open_piece open;
    if (tensor->partitions != 1)
        return true;
    if (!kind_of(piece)->open(&open, piece, error))
        return false;
    *repeats = tensor->elements - open.elements.count;
    return true;
}

static const struct storage piece_storage = {
    .read = read_elements,
    .verify = verify,
    .cost = cost,
    .place = place,
    .has_checksum = has_checksum,
    .stored_crc32c = stored_crc32c,
    .count_repeats = count_repeats,
    .measure_strings = pieces_measure_strings,
    .seek_string = pieces_seek_string,
    .free_cursor = pieces_free_cursor,
};

struct tensor *pieces_add_tensor(struct tensor_list *list, struct span key, uint32_t dtype,
                                 struct shape shape, size_t piece_count, struct reader *reader)
{
    struct tensor *tensor =
        reader->failed ? NULL : tensor_list_add(list, key, dtype, shape, reader->error);
    struct piece *pieces =
        tensor ? ARENA_NEW(list->arena, struct piece, piece_count, reader->error) : NULL;
    if (!reader_require(reader, pieces) || !tensor)
        return NULL;
    tensor->storage = &piece_storage;
    tensor->stored = pieces;
    tensor->partitions = (uint32_t)piece_count;
    return tensor;
}

bool is_made_of_pieces(const struct tensor *tensor)
{
    return tensor->storage == &piece_storage;
}

bool reject_unknown_dtype(struct tensor_list *list, struct tensor *tensor, struct error *error)
{
    return tensor_dtype(tensor)->kind != KIND_UNKNOWN ||
           tensor_list_reject(list, tensor, ERROR_UNSUPPORTED,
                              "has a type from a later TensorFlow; update smfs", error);
}

bool pieces_place(struct tensor_list *list, struct tensor *tensor, struct piece *piece,
                  const Tf__Slice *slice, struct error *error)
{
    if (tensor->fault)
        return true;
    struct interval *box =
        ARENA_NEW(list->arena, struct interval, (size_t)tensor->shape.rank, error);
    if (!box)
        return false;
    if (!box_from_slice(box, slice, tensor->shape))
        return tensor_list_reject(list, tensor, ERROR_PARTITIONS,
                                  "has a partition outside its shape; " COPY_AGAIN, error);
    piece->box = box;
    piece->elements = box_elements(tensor->shape, box);
    return true;
}

bool pieces_finish(struct tensor_list *list, struct error *error)
{
    static const char *const undotted[] = {".ATTRIBUTES", ".OPTIMIZER_SLOT", NULL};
    static const struct name_noise noise = {VARIABLE_SUFFIX, undotted};
    struct tensor *tensors = tensor_list_finish(list, error);
    if (!tensors)
        return false;
    list->set->noise = &noise;
    for (struct tensor *tensor = tensors; tensor < tensors + list->set->count; tensor++) {
        for (size_t i = 0; i < tensor->partitions; i++)
            pieces_of(tensor)[i].tensor = tensor;
        bool is_whole = tensor->partitions == 1 && !pieces_of(tensor)->box;
        if (!tensor->fault && !is_whole &&
            !partitions_arrange(&pieces_as_partitions, tensor, error) &&
            !(tensor->fault = arena_fault(list->arena, error)))
            return false;
        if (tensor->fault)
            tensor->partitions = 0;
    }
    return true;
}
