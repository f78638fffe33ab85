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
#define LIMIT_WALK 10000000 /* nodes and edges of a graph, once its calls are inlined */
#define LIMIT_COMPUTATION_BYTES (256 * MIB)
#define LIMIT_FEATURES 1000000         /* that one signature parses */
#define LIMIT_MESSAGE_BYTES (64 * MIB) /* a message that is decoded whole, such as a signature */
#define LIMIT_SNAPPY_BLOCK_BYTES (512 * MIB)
#define LIMIT_FLATBUFFER_BYTES (256 * MIB) /* read to describe a TFLite model, without its data */
#define LIMIT_GRAPH_BYTES (2 * GIB)        /* protobuf's own limit */
#define LIMIT_TENSOR_BYTES ((uint64_t)1 << 50)
#define LIMIT_FILLED_STRING_BYTES (16 * MIB) /* what repeating a constant's last string may add */
#define LIMIT_UNWRITTEN_BYTES (16 * GIB)     /* of a tensor of which only some chunks are stored */
#define LIMIT_ARCHIVE_MEMBERS 2000000
#define LIMIT_ARCHIVE_NESTING 4
#define LIMIT_TAR_HEADER_BYTES (16 * MIB)
#define LIMIT_INFLATED_BYTES (16 * GIB)   /* what any deflate stream may give */
#define LIMIT_INFLATION_RATIO 100         /* and past that, for each of its own bytes */
#define LIMIT_FILES_SEARCHED 200000       /* for the only model of a folder */
#define LIMIT_HEADER_BYTES 100000000      /* safetensors' own limit; also for an index of shards */
#define LIMIT_JSON_MEMBER_BYTES (1 * MIB) /* one value in those, unless it is a string */
#define LIMIT_NPY_HEADER_BYTES (1 * MIB)
#define LIMIT_PICKLE_BYTES (1 * GIB)       /* memory for the values of a PyTorch file */
#define LIMIT_PICKLE_STEPS 100000000       /* to read those, and to find the tensors among them */
#define LIMIT_PICKLE_DEPTH 500             /* Python itself gives up before that */
#define LIMIT_MATCH_CHANNELS 1048576       /* of a normalization that smtool match sees folded */
#define LIMIT_MATCH_HELD_BYTES (256 * MIB) /* memory for all such vectors */
#define LIMIT_MATCH_PARTS 64               /* that one weight is split into or joined from */
#define LIMIT_MATCH_SLICES 1000000     /* slices, and pairs of nameless vectors, to look among */
#define LIMIT_PRINTED_ELEMENTS 1000000 /* that smtool show prints of one slice */
#define LIMIT_ASSETS 100000
#define LIMIT_FOLDER_DEPTH 32 /* below assets/, and below the source of -o all */
#define LIMIT_OUTLINE_ENTRIES                                                                      \
    200000 /* tags, signatures, their tensors and collections, together                            \
            */

#define LIMIT_CONFIG_BYTES (256 * MIB) /* of Keras's JSON */
#define LIMIT_CONFIG_VALUES 4000000
#define LIMIT_OBJECT_LINKS 16000000 /* objects and their links, to find a SavedModel's layers */

#define LIMIT_FOLDER_CONFIG_BYTES (16 * MIB) /* of the config.json beside a model's weights */
#define LIMIT_TOKENIZER_BYTES (512 * MIB)
#define LIMIT_FOLDER_ASSETS 2000 /* past which only the files that a loader reads are shown */
#define LIMIT_PIPELINE_PARTS 100
#define LIMIT_ADAPTER_RANK 4096

#define LIMIT_DCP_METADATA_BYTES (1 * GIB)
#define LIMIT_DCP_PIECES 4000000              /* tensors times the ranks that hold a part of each */
#define LIMIT_DCP_ZSTD_BYTES (4 * GIB)        /* of one compressed piece, which is held in memory */
#define LIMIT_DCP_ZSTD_VALUE_BYTES (64 * MIB) /* of a compressed value that is no tensor */

#define LIMIT_ORBAX_ITEMS 1000     /* with arrays, in one step */
#define LIMIT_ORBAX_CHUNKS 4000000 /* of one item */
#define LIMIT_ORBAX_FILES 1000000  /* of one item */
#define LIMIT_ORBAX_DEPTH 64       /* of an item's folders, and of its tree of nodes */
#define LIMIT_ZARR_METADATA_BYTES (64 * KIB)

#define LIMIT_GGUF_HEADER_BYTES (256 * MIB) /* of one file, with its tokenizer */
#define LIMIT_GGUF_KEYS 65536
#define LIMIT_GGUF_VALUES 8000000 /* in all arrays, for metadata.json */

#define LIMIT_HDF5_LISTING_BYTES (512 * MIB) /* names, attributes, strings and places of chunks */
#define LIMIT_HDF5_CHUNKS 4000000            /* of one dataset */
#define LIMIT_HDF5_CHUNK_BYTES (1 * GIB)
#define LIMIT_HDF5_MEMORY (2 * GIB)  /* the address space of the helper */
#define LIMIT_HDF5_SECONDS 300       /* its processor time */
#define LIMIT_HDF5_STEP_SECONDS 5    /* and that for any one object */
#define LIMIT_HDF5_SILENT_SECONDS 30 /* by the clock, without a word from it */
