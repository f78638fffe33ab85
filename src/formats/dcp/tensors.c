#include "formats/dcp/tensors.h"

#include "base/limits.h"
#include "formats/dcp/piece.h"
#include "tensor/tensor_list.h"

static struct save_piece *pieces_of(const struct tensor *tensor)
{
    return tensor->stored;
}

static bool read_joined(const struct tensor *tensor, uint64_t first, size_t count, void *out,
                        enum verification verification, struct error *error)
{
    return partitions_read(&piece_partitions, tensor, first, count, out, verification, error);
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
    if (entry->damage)
        return tensor_list_reject(list, tensor, ERROR_DAMAGED, entry->damage, error);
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
    return tensor_list_finish(&list, error);
}
