/* A tensor as it is stored: one piece, or one for each partition. Only the model layer looks here.
 */
#pragma once

#include "format/elements.h"
#include "format/table.h"
#include "model/tensor.h"

#define LARGEST_ELEMENT 16

/* One file of a checkpoint's data, or the graph that holds constants. */
struct shard {
    const struct source *source; /* NULL if it could not be opened, or is not needed */
    const struct fault *fault;   /* why it cannot be read */
    uint64_t needed;             /* the end of the last piece in a bundle's shard */
    bool is_used;
};

enum verdict {
    VERDICT_OPEN,
    VERDICT_SOUND,
    VERDICT_DAMAGED
};

struct piece {
    const struct tensor *tensor;
    const struct shard *shard;
    const struct extent *box; /* NULL if it is the whole tensor */
    uint64_t elements;
    union {
        struct { /* a bundle's data, or a constant's TensorProto */
            uint64_t offset;
            uint64_t size;
        };
        const struct v1_slice *v1;
    };
    uint32_t crc; /* a bundle's checksum, unmasked */
    atomic_uchar verdict;
};

/* A piece whose elements have been located. It points into itself, so it must not be copied. */
struct open_piece {
    struct source source;
    struct elements elements; /* a constant may have fewer than its piece; the last one repeats */
};

/* Reads at most the lengths of strings, except that V1 data is verified. */
bool piece_open(struct open_piece *open, struct piece *piece, struct error *error);

/* Fixed-size elements, little-endian. */
bool piece_read(struct piece *piece, uint64_t first, size_t count, void *out,
                enum verification verification, struct error *error);

/* `progress` may be NULL. A piece is verified only once. */
bool piece_verify(struct piece *piece, atomic_uint_least64_t *progress, struct error *error);

uint64_t piece_cost(const struct piece *piece);
