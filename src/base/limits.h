/* What smfs refuses. Each is far above what real models bring; smfs(1) lists them under LIMITS. */
#pragma once

#include "base/util.h"

#define LIMIT_NESTING 100           /* messages within messages; protobuf's own limit */
#define LIMIT_RANK 254              /* TensorFlow's own limit */
#define LIMIT_NAME_BYTES (16 * KIB) /* a key, a node name or any other name */
#define LIMIT_NAME_DEPTH 256        /* components in a name */
#define LIMIT_ALL_NAME_BYTES (256 * MIB)
#define LIMIT_ALL_NAME_COMPONENTS 16000000
#define LIMIT_ENTRIES 2000000         /* entries in a checkpoint, or nodes in a meta graph */
#define LIMIT_INDEX_BYTES (512 * MIB) /* memory for one checkpoint's index */
#define LIMIT_SHARDS 99999            /* what five digits can number */
#define LIMIT_SLICES 65536            /* partitions of one tensor */
#define LIMIT_META_GRAPHS 63
#define LIMIT_MESSAGE_BYTES (64 * MIB) /* a message that is decoded whole, such as a signature */
#define LIMIT_SNAPPY_BLOCK_BYTES (512 * MIB)
#define LIMIT_GRAPH_BYTES (2 * GIB) /* protobuf's own limit */
#define LIMIT_TENSOR_BYTES ((uint64_t)1 << 50)
#define LIMIT_FILLED_STRING_BYTES (16 * MIB) /* what repeating a constant's last string may add */
#define LIMIT_ASSETS 100000
#define LIMIT_FOLDER_DEPTH 32 /* below assets/, and below the source of -o all */
#define LIMIT_OUTLINE_ENTRIES                                                                      \
    200000 /* tags, signatures, their tensors and collections, together                            \
            */
