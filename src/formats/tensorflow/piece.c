#include "formats/tensorflow/piece.h"

static bool read_partition(void *piece, uint64_t first, size_t count, void *out,
                           enum verification verification, struct error *error)
{
    return kind_of(piece)->read(piece, first, count, out, verification, error);
}

const struct partition_kind pieces_as_partitions = {.size = sizeof(struct piece),
                                                    .read = read_partition};

static void *locate(const void *piece, struct arena *arena, struct error *error)
{
    struct elements *elements = ARENA_NEW(arena, struct elements, 1, error);
    return elements && kind_of(piece)->find_values(piece, elements, arena, error) ? elements : NULL;
}

bool proto_piece_open(struct open_piece *open, struct piece *piece, struct error *error)
{
    const struct elements *elements = memo_get(piece->tensor->set->memo, locate, piece, error);
    if (elements)
        open->elements = *elements;
    return elements;
}

/* Fills the elements from `done` on with copies of the one before them. */
static void repeat_last(char *out, size_t done, size_t count, size_t element_size)
{
    char *run = out + (done - 1) * element_size;
    size_t total = (count - done + 1) * element_size;
    for (size_t filled = element_size; filled < total; filled *= 2)
        memcpy(run + filled, run, MIN(filled, total - filled));
}

bool proto_piece_read(struct piece *piece, uint64_t first, size_t count, void *out,
                      enum verification verification, struct error *error)
{
    struct open_piece open;
    if (!proto_piece_open(&open, piece, error))
        return false;
    uint64_t stored = open.elements.count;
    size_t element_size = piece->tensor->element_size;
    if (!stored) {
        memset(out, 0, count * element_size);
        return true;
    }
    first = MIN(first, stored - 1);
    size_t present = MIN(count, stored - first);
    if (!elements_read(&open.elements, first, present, out, error))
        return false;
    repeat_last(out, present, count, element_size);
    return true;
}

bool proto_piece_verify(struct piece *piece, atomic_uint_least64_t *progress, struct error *error)
{
    struct open_piece open;
    if (!proto_piece_open(&open, piece, error))
        return tensor_blame(piece->tensor, error);
    if (progress)
        *progress += kind_of(piece)->cost(piece);
    return true;
}
