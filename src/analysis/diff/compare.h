/* Compares two tensors element by element, on all cores and in bounded memory. */
#pragma once

#include "tensor/tensor.h"

/* Elements are equal if |a - b| <= absolute + relative * |b|, or if both are NaN. */
struct tolerance {
    double absolute;
    double relative;
};

static inline bool has_tolerance(struct tolerance tolerance)
{
    return tolerance.absolute > 0 || tolerance.relative > 0;
}

struct difference {
    uint64_t differing;
    /* Over the differing elements; infinite against NaN, and relatively against 0. For strings and
     * other types without distances they stay 0, and the places are of the first difference. */
    double max_absolute;
    double max_relative;
    uint64_t absolute_at; /* the first element with that difference */
    uint64_t relative_at;
    /* Of the tensors as wholes, whatever the tolerance; see drift.h. NaN if there is none. */
    double drift;
    double cosine;
    uint64_t new_nan;
    uint64_t new_inf;
    uint64_t mended;           /* elements that are finite only in the second */
    bool quantization_differs; /* so that equal elements stand for other numbers */
};

/* Whether the two types can be compared: the same one, or with a tolerance any two float types. */
bool dtypes_comparable(const struct tensor *a, const struct tensor *b, struct tolerance tolerance);

/* Whether the models record checksums that make the two the same, in type, shape and bytes. */
bool checksums_agree(const struct tensor *a, const struct tensor *b);

/* Either may be NULL. Fails only if their scales cannot be read. */
bool compare_quantizations(const struct quantization *a, const struct quantization *b, bool *differ,
                           struct error *error);

/* Whether differences between elements of the tensor have a size. */
bool has_distances(const struct tensor *tensor);

/* The shapes must be equal and the types comparable. Adds the size of a to `*progress` as it
 * goes, or its cost if it holds strings. */
bool tensors_compare(const struct tensor *a, const struct tensor *b, struct tolerance tolerance,
                     atomic_uint_least64_t *progress, struct difference *difference,
                     struct error *error);
