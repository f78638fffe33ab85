/* What a tensor is made of, and the functions through which a format stores one. */
#pragma once

#include "base/memo.h"
#include "io/source.h"
#include "tensor/dtype.h"
#include "tensor/shape.h"

#include <stdatomic.h>

/* A model's tensors, or the constants of a graph. */
struct tensor_set {
    struct memo *memo;
    const char *path; /* of the file that lists them */
    enum verification verification;
    bool incomplete; /* tensors are missing from the list, because a file could not be read */
    const struct tensor *tensors; /* by key */
    size_t count;
    const struct name_noise *noise; /* what paths leave out of its keys and names; or NULL */
};

/* An element stands for (element - zero_point) * scale + offset. */
struct quantization {
    int axis;     /* with a scale and a zero point for each index; or -1 if there is one for all */
    size_t count; /* of each */
    const double *scales;
    const int64_t *zero_points;
    double offset;
    uint64_t block; /* if not 0, there is one for each run of so many elements along the axis */
    uint64_t block_rows;       /* if above 1, so many indices of the axis before share those runs */
    bool stands_for_integers;  /* the result is rounded */
    bool scales_are_exponents; /* a byte of `scale_tensor` stands for 2^(byte - 127) */

    /* Without the arrays, other tensors of the set hold them. See tensor/quantization.h. */
    const struct tensor *scale_tensor;
    const struct tensor *factor_tensor;     /* one number that multiplies each scale; or NULL */
    const struct tensor *zero_point_tensor; /* may have one for all; or NULL if they are 0 */
};

/* Whether a tensor without a `quantization` is quantized all the same. */
enum undecoded {
    UNDECODED_NO,
    UNDECODED_SCALES_BESIDE, /* other tensors of the model hold its scales */
    UNDECODED_SCALES_UNREAD, /* its scales lie where no copy would take them along */
};

struct tensor {
    struct span key;
    struct shape shape;
    uint64_t elements;
    const struct tensor_set *set;
    const struct fault *fault; /* set if it cannot be read; it then needs no storage */
    const struct storage *storage;
    void *stored;                            /* the storage's own */
    const struct quantization *quantization; /* or NULL */
    uint32_t dtype;                          /* an enum dtype_id */
    uint32_t partitions : 22;                /* how many parts it was saved in; 0 counts as 1 */
    uint32_t undecoded : 2;                  /* an enum undecoded */
    uint32_t element_size : 8;               /* 0 for strings and variants */
};

struct string_reader;

struct string_totals {
    uint64_t bytes;
    uint64_t longest;
};

/* What a computed tensor is made from. */
struct ingredients {
    const struct tensor *const *items; /* the first is the one whose place it takes */
    size_t count;
    const struct tensor *update; /* what an adapter adds to the first, in float64; or NULL */
    bool rescales; /* the adapter also multiplies the sum by something, as DoRA does */
};

/* One way of storing elements. None of these is called for a tensor with a fault. Numbers need only
 * `read`, and strings only `measure_strings` and `seek_string`. */
struct storage {
    /* One or more elements, little-endian. The range lies within the tensor. */
    bool (*read)(const struct tensor *tensor, uint64_t first, size_t count, void *out,
                 enum verification verification, struct error *error);

    /* Checks all that can be, and adds up to `cost` to `*progress` unless that is NULL. Its error
     * names the tensor. Without it, the tensor is read through. */
    bool (*verify)(const struct tensor *tensor, atomic_uint_least64_t *progress,
                   struct error *error);

    /* Roughly how many bytes reading it takes. Without it, its logical size. */
    uint64_t (*cost)(const struct tensor *tensor);

    /* Where it lies; of several places, the first that is known to be damaged, or else the first.
     * The source may be NULL. Without it, the set's file is taken to hold it. */
    struct region (*place)(const struct tensor *tensor);

    /* For a block type: its blocks, as a vector of bytes. */
    const struct tensor *(*blocks)(const struct tensor *tensor);

    /* For a tensor that is computed from others as it is read. */
    const struct ingredients *(*ingredients)(const struct tensor *tensor);

    /* Whether a checksum guards it. Without it, whether the source of its place has one. */
    bool (*has_checksum)(const struct tensor *tensor);

    /* The CRC32C of the logical bytes, if the model records that. */
    bool (*stored_crc32c)(const struct tensor *tensor, uint32_t *crc);

    /* How many elements at its end are not stored, and repeat the one before them. */
    bool (*count_repeats)(const struct tensor *tensor, uint64_t *repeats, struct error *error);

    bool (*measure_strings)(const struct tensor *tensor, struct string_totals *totals,
                            struct error *error);

    /* Sets the reader's `string`. It may keep a `cursor` there, which the next one releases. */
    bool (*seek_string)(struct string_reader *strings, uint64_t element, struct error *error);
    void (*free_cursor)(void *cursor);
};
