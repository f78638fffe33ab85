#include "formats/tensorflow/checkpoint/write_slices.h"

#include "base/limits.h"
#include "formats/protobuf/wire_writer.h"
#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/piece_storage.h"

/* One box of a tensor, as a tensor. */
struct part {
    struct tensor tensor;
    const struct tensor *whole;
    const struct piece *piece;
};

static bool read_part(const struct tensor *tensor, uint64_t first, size_t count, void *out,
                      enum verification verification, struct error *error)
{
    const struct part *part = tensor->stored;
    uint64_t run = box_run_length(part->whole->shape, part->piece->box);
    for (size_t done = 0, step; done < count; done += step) {
        uint64_t element = box_position(part->whole->shape, part->piece->box, first + done);
        step = MIN(count - done, run - (first + done) % run);
        if (!tensor_read_elements(part->whole, element, step,
                                  (char *)out + done * tensor->element_size, verification, error))
            return false;
    }
    return true;
}

/* The faster way, if the values are still those of the partition. */
static bool read_piece(const struct tensor *tensor, uint64_t first, size_t count, void *out,
                       enum verification verification, struct error *error)
{
    struct piece *piece = tensor->stored;
    return kind_of(piece)->read(piece, first, count, out, verification, error);
}

static const struct tensor *new_part(const struct tensor *whole, struct piece *piece,
                                     struct arena *arena, struct error *error)
{
    static const struct storage of_whole = {.read = read_part};
    static const struct storage of_piece = {.read = read_piece};
    int rank = whole->shape.rank;
    struct part *part = ARENA_NEW(arena, struct part, 1, error);
    int64_t *dims = part ? ARENA_NEW(arena, int64_t, (size_t)rank, error) : NULL;
    if (!dims)
        return NULL;
    *part = (struct part){*whole, whole, piece};
    for (int axis = 0; axis < rank; axis++)
        dims[axis] = piece->box[axis].length;
    part->tensor.shape.dims = dims;
    part->tensor.elements = piece->elements;
    part->tensor.storage = whole == piece->tensor ? &of_piece : &of_whole;
    part->tensor.stored = whole == piece->tensor ? (void *)piece : part;
    return &part->tensor;
}

/* Appends the box as a field of the whole's entry, and as a key. */
static void describe_box(struct buffer *field, struct buffer *key, const struct bundle_entry *whole,
                         const struct interval *box)
{
    Tf__Extent extents[LIMIT_RANK];
    Tf__Extent *pointers[LIMIT_RANK];
    Tf__Slice slice = {.n_extent = (size_t)whole->tensor->shape.rank, .extent = pointers};
    size_t begun = wire_begin(field, BUNDLE_SLICE);
    for (size_t axis = 0; axis < slice.n_extent; axis++) {
        extents[axis] =
            (Tf__Extent){.start = box[axis].start, .has_length = true, .length = box[axis].length};
        pointers[axis] = &extents[axis];
        size_t extent = wire_begin(field, SLICE_EXTENT);
        wire_add_number(field, EXTENT_START, (uint64_t)box[axis].start);
        wire_add_number(field, EXTENT_LENGTH, (uint64_t)box[axis].length);
        wire_end(field, extent);
    }
    wire_end(field, begun);
    slice_key(key, whole->key, &slice);
}

/* Once cast, it may be of a type whose partitions TensorFlow cannot join. */
bool slices_can_stay(const struct bundle_entry *entry, const struct tensor *original)
{
    if (original->fault || original->partitions < 2 || !original->element_size ||
        tensor_type_compare(original, entry->tensor) != 0 || !is_made_of_pieces(original))
        return false;
    for (size_t i = 0; i < original->partitions; i++)
        if (!pieces_of(original)[i].elements)
            return false;
    return true;
}

bool slices_add(struct bundle_entry *entry, const struct tensor *original, struct buffer *entries,
                struct arena *arena, struct error *error)
{
    AUTO(buffer_free) struct buffer fields = {0};
    AUTO(buffer_free) struct buffer key = {0};
    for (size_t i = 0; i < original->partitions; i++, key.size = 0) {
        struct piece *piece = &pieces_of(original)[i];
        describe_box(&fields, &key, entry, piece->box);
        struct bundle_entry slice = {buffer_span(&key),
                                     new_part(entry->tensor, piece, arena, error)};
        if (!slice.tensor || !buffer_ok(&key, error) || !arena_keep(arena, &slice.key, error))
            return false;
        BUFFER_PUSH(entries, slice);
    }
    entry->slices = buffer_span(&fields);
    return buffer_ok(&fields, error) && arena_keep(arena, &entry->slices, error);
}
