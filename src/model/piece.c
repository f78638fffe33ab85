#include "model/piece.h"

#include "base/escape.h"
#include "base/limits.h"
#include "model/bundle_data.h"
#include "model/v1.h"

static bool locate_constant(const struct piece *piece, struct elements *elements,
                            struct arena *arena, struct error *error)
{
    const struct tensor *tensor = piece->tensor;
    struct region proto = {piece->shard->source, piece->offset, piece->size};
    if (!elements_in_proto(elements, proto, tensor_dtype(tensor), piece->elements, arena, error))
        return false;
    uint64_t added;
    if (!tensor->element_size &&
        (!multiply_fits(piece->elements - elements->count, elements->last_size + 1, &added) ||
         added > LIMIT_FILLED_STRING_BYTES))
        return fail(error, ERROR_LIMIT,
                    "%s: the constant %s repeats one string past the limit; see LIMITS in smfs(1)",
                    tensor->set->path, show(tensor->key).text);
    return true;
}

static void *locate_in_proto(const void *subject, struct arena *arena, struct error *error)
{
    const struct piece *piece = subject;
    struct elements *elements = ARENA_NEW(arena, struct elements, 1, error);
    if (!elements)
        return NULL;
    bool located = piece->tensor->set->origin == ORIGIN_V1
                       ? v1_locate(piece, elements, arena, error)
                       : locate_constant(piece, elements, arena, error);
    return located ? elements : NULL;
}

bool piece_open(struct open_piece *open, struct piece *piece, struct error *error)
{
    const struct tensor_set *set = piece->tensor->set;
    if (set->origin == ORIGIN_BUNDLE)
        return bundle_open_piece(open, piece, error);
    const struct elements *elements = memo_get(set->memo, locate_in_proto, piece, error);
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

bool piece_read(struct piece *piece, uint64_t first, size_t count, void *out,
                enum verification verification, struct error *error)
{
    if (piece->tensor->set->origin == ORIGIN_BUNDLE)
        return bundle_read_piece(piece, first, count, out, verification, error);
    struct open_piece open;
    if (!piece_open(&open, piece, error))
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

bool piece_verify(struct piece *piece, atomic_uint_least64_t *progress, struct error *error)
{
    if (piece->tensor->set->origin == ORIGIN_BUNDLE)
        return bundle_verify_piece(piece, progress, error);
    struct open_piece open;
    if (!piece_open(&open, piece, error))
        return false;
    if (progress)
        *progress += piece_cost(piece);
    return true;
}

uint64_t piece_cost(const struct piece *piece)
{
    if (piece->tensor->set->origin == ORIGIN_V1)
        return piece->elements * MAX(piece->tensor->element_size, 1);
    return piece->size;
}
