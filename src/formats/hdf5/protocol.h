/* What smfs-hdf5 tells the process that started it, over the socket on its standard input: a run of
 * records, each a header and `size` more bytes. The reader trusts none of it. */
#pragma once

#include "tensor/dtype.h"

#define HDF5_PROTOCOL "2" /* the helper's first argument, in case it is of another release */
#define HDF5_REWRITE_IT                                                                            \
    "build smfs with a later libhdf5, or copy the file with h5py and libver='earliest'"
#define HDF5_MAX_RANK 32
#define HDF5_MAX_FILTERS 8
#define HDF5_LARGEST_READ (256 * KIB)

enum record_kind {
    RECORD_READ,      /* a read_record, which is answered with those bytes of the file */
    RECORD_GROUP,     /* its path; the root's is empty */
    RECORD_ATTRIBUTE, /* of the last group: an attribute_record, its name, and any text */
    RECORD_CHUNK,     /* of the next dataset: a chunk_record */
    RECORD_VALUE,     /* of the next dataset: all of its numbers, or one of its strings */
    RECORD_DATASET,   /* a dataset_record, its dims, any dims of a chunk, its path, any reason */
    RECORD_LOST,      /* a path that cannot be opened or listed, a NUL, and the reason */
    RECORD_END,
    RECORD_TOO_NEW, /* as RECORD_LOST, if the reason is that libhdf5 is too old for it */
};

struct record_header {
    uint32_t kind;
    uint32_t size;
};

struct read_record {
    uint64_t offset;
    uint64_t size;
};

struct attribute_record {
    uint64_t elements;
    uint64_t name_size;
};

struct chunk_record {
    uint64_t number; /* in the row-major grid of chunks; they come in ascending order */
    uint64_t offset;
    uint32_t size;
    uint32_t skipped_filters; /* a bit for each */
};

enum dataset_layout {
    LAYOUT_CONTIGUOUS,
    LAYOUT_CHUNKED,
    LAYOUT_UNWRITTEN, /* every element is the fill value */
    LAYOUT_VALUES,    /* it lies among the metadata, so the helper has read it */
    /* These have a reason, which goes on from "tensor KEY". */
    LAYOUT_UNSUPPORTED,
    LAYOUT_OVER_LIMIT,
    LAYOUT_DAMAGED,
};

/* HDF5's own numbers. */
enum filter {
    FILTER_DEFLATE = 1,
    FILTER_SHUFFLE = 2,
    FILTER_FLETCHER32 = 3,
    FILTER_LZF = 32000,
};

struct dataset_record {
    uint64_t offset; /* if contiguous */
    uint32_t path_size;
    uint32_t dtype;
    uint8_t layout;
    uint8_t rank;
    uint8_t is_big_endian;
    uint8_t filter_count;
    uint16_t filters[HDF5_MAX_FILTERS]; /* in the order of writing */
    char fill[LARGEST_ELEMENT];
};
