/* A tensor is read(offset, size) over its logical bytes: row-major, little-endian, in one piece.
 * Where and how it is stored, and its checksums, stay behind its storage. Any thread may read. */
#pragma once

#include "tensor/storage.h"

static inline const struct dtype *tensor_dtype(const struct tensor *tensor)
{
    return dtype_of(tensor->dtype);
}

static inline size_t tensor_number(const struct tensor *tensor)
{
    return (size_t)(tensor - tensor->set->tensors);
}

static inline bool tensor_has_blocks(const struct tensor *tensor)
{
    return tensor_dtype(tensor)->block.elements;
}

static inline bool tensor_can_be_dequantized(const struct tensor *tensor)
{
    return tensor->quantization || tensor_has_blocks(tensor);
}

/* Whether what it stores stands for other numbers. */
static inline bool tensor_is_quantized(const struct tensor *tensor)
{
    return tensor_can_be_dequantized(tensor) || tensor->undecoded;
}

/* The tensor whose bytes are value.raw: itself, unless it has blocks. */
static inline const struct tensor *tensor_as_stored(const struct tensor *tensor)
{
    return !tensor->fault && tensor->storage->blocks ? tensor->storage->blocks(tensor) : tensor;
}

/* None for a tensor that is stored. */
static inline struct ingredients tensor_ingredients(const struct tensor *tensor)
{
    bool is_computed = !tensor->fault && tensor->storage->ingredients;
    return is_computed ? *tensor->storage->ingredients(tensor) : (struct ingredients){0};
}

/* The tensor whose place a computed one takes; or else the tensor itself. */
static inline const struct tensor *tensor_origin(const struct tensor *tensor)
{
    struct ingredients ingredients = tensor_ingredients(tensor);
    return ingredients.count ? ingredients.items[0] : tensor;
}

static inline const struct tensor *tensor_find(const struct tensor_set *set, struct span key)
{
    return span_search(key, set->tensors, set->count, sizeof *set->tensors);
}

/* By dtype, and then by shape. */
static inline int tensor_type_compare(const struct tensor *a, const struct tensor *b)
{
    return a->dtype != b->dtype ? ORDER(a->dtype, b->dtype) : shape_compare(a->shape, b->shape);
}

/* Reads no data, except the lengths of strings and variants. */
bool tensor_size(const struct tensor *tensor, uint64_t *size, struct error *error);

/* Roughly how many bytes reading it takes, without reading any. */
uint64_t tensor_cost(const struct tensor *tensor);

/* The range must lie within the size. */
bool tensor_read(const struct tensor *tensor, uint64_t offset, void *out, size_t size,
                 struct error *error);

/* One or more elements of a fixed size, from a tensor without a fault. A caller that asks for less
 * verification than the set does has to make up for it. */
static inline bool tensor_read_elements(const struct tensor *tensor, uint64_t first, size_t count,
                                        void *out, enum verification verification,
                                        struct error *error)
{
    return tensor->storage->read(tensor, first, count, out, verification, error);
}

/* Stays in a core's own cache between being read, checksummed and used. */
#define CHUNK_BYTES (128 * KIB)

/* Copies and vector loads are faster on whole cache lines. */
struct chunk_room {
    _Alignas(64) char bytes[CHUNK_BYTES];
};

/* Reads a range of any size a chunk at a time. A chunk holds whole elements if the range does. Use
 * the result only once all of the tensor has been scanned, since the last chunk verifies it. */
typedef void chunk_visitor(void *context, uint64_t offset, const char *chunk, size_t size);
bool tensor_scan(const struct tensor *tensor, uint64_t offset, uint64_t size, chunk_visitor *visit,
                 void *context, struct error *error);

/* Checks everything that can be checked. Adds to `*progress`, unless that is NULL, up to
 * tensor_cost. The error names the tensor. */
bool tensor_verify(const struct tensor *tensor, atomic_uint_least64_t *progress,
                   struct error *error);

/* As opposed to being sound, whether smfs can read it or not. */
static inline bool tensor_is_damaged(const struct tensor *tensor)
{
    return tensor->fault && tensor->fault->code != ERROR_UNSUPPORTED;
}

#define BEFORE_CAUSE "cannot be read: "

/* Puts "tensor KEY cannot be read: " before an error that does not name it. Returns false. */
bool tensor_blame(const struct tensor *tensor, struct error *error);

/* Where it lies. The source is NULL if that is not known. */
struct region tensor_place(const struct tensor *tensor);

/* A filled constant repeats its last element, perhaps for a terabyte. 0 for any other tensor. */
bool tensor_count_repeats(const struct tensor *tensor, uint64_t *repeats, struct error *error);

/* The path of the file that holds it. */
const char *tensor_file(const struct tensor *tensor);

bool tensor_has_checksum(const struct tensor *tensor);

/* The CRC32C of the logical bytes, if the model records it. */
bool tensor_indexed_crc32c(const struct tensor *tensor, uint32_t *crc);

/* The CRC32C of value.raw, for which the tensor is read once if need be. */
bool tensor_crc32c(const struct tensor *tensor, uint32_t *crc, struct error *error);
