/* A tensor as TensorFlow stores it: one piece, or one for each partition. */
#pragma once

#include "formats/tensorflow/checkpoint/slice.h"
#include "formats/tensorflow/elements.h"
#include "io/file.h"
#include "tensor/tensor.h"

/* One file of a checkpoint's data, or the graph that holds constants. */
struct shard {
    const struct piece_kind *kind;
    const struct source *source; /* NULL if it could not be opened, or is not needed */
    const struct fault *fault;   /* why it cannot be read */
    uint64_t needed;             /* the end of the last piece in a bundle's shard */
    bool is_used;
    bool big_endian;
};

enum verdict {
    VERDICT_OPEN,
    VERDICT_SOUND,
    VERDICT_DAMAGED
};

struct piece {
    const struct interval *box; /* NULL if it is the whole tensor */
    const struct tensor *tensor;
    const struct shard *shard;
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

/* There are `partitions` of them. */
static inline struct piece *pieces_of(const struct tensor *tensor)
{
    return tensor->stored;
}

extern const struct partition_kind pieces_as_partitions;

/* A piece whose elements have been located. It points into itself, so it must not be copied. */
struct open_piece {
    struct edition edition;
    struct elements elements; /* a constant may have fewer than its piece; the last one repeats */
};

/* What differs between a bundle, a V1 checkpoint and a graph. */
struct piece_kind {
    /* Reads at most the lengths of strings, except that V1 data is verified. */
    bool (*open)(struct open_piece *open, struct piece *piece, struct error *error);
    /* Fixed-size elements, little-endian. */
    bool (*read)(struct piece *piece, uint64_t first, size_t count, void *out,
                 enum verification verification, struct error *error);
    /* As tensor_verify. A piece is verified only once. */
    bool (*verify)(struct piece *piece, atomic_uint_least64_t *progress, struct error *error);
    uint64_t (*cost)(const struct piece *piece);
    bool has_checksum;
    bool has_own_crc; /* of its stored bytes alone */
    /* Only for the proto_piece functions. */
    bool (*find_values)(const struct piece *piece, struct elements *elements, struct arena *arena,
                        struct error *error);
};

static inline const struct piece_kind *kind_of(const struct piece *piece)
{
    return piece->shard->kind;
}

/* For the kinds whose values lie in a TensorProto. */
bool proto_piece_open(struct open_piece *open, struct piece *piece, struct error *error);
bool proto_piece_read(struct piece *piece, uint64_t first, size_t count, void *out,
                      enum verification verification, struct error *error);
bool proto_piece_verify(struct piece *piece, atomic_uint_least64_t *progress, struct error *error);
