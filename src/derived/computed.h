/* The storage of a tensor that is computed from others as it is read.
 *
 * Each element is worked out in float64, by steps that do not depend on its neighbours in the read,
 * and is then rounded once. So a range gives the same bytes however the reads are cut. */
#pragma once

#include "tensor/tensor.h"

#define LONGEST_STRETCH (32 * KIB) /* elements; their numbers stay in a core's second cache */

/* The elements that are being computed. A complex one is two numbers. */
struct stretch {
    uint64_t first;
    size_t count;
    enum verification verification;
    void *scratch; /* with room for as many float64 numbers as the stretch has */
    struct error *error;
};

/* Each kind is a struct that begins with this one. */
struct computation {
    struct ingredients ingredients;
    bool (*compute)(const struct computation *computation, struct stretch stretch, double *out);
};

/* It has the key, the shape and the set of `like`, and the fault of any ingredient. The type is a
 * float or a complex one. */
struct tensor computed_tensor(const struct tensor *like, uint32_t dtype,
                              const struct computation *computation);

enum filling {
    FILL_ZEROS,
    FILL_ONES
};

/* As computed_tensor, with one real number throughout. */
struct tensor filled_tensor(const struct tensor *like, uint32_t dtype, enum filling filling);

/* Whether its elements are floats or complex numbers that a computed tensor can hold too. */
bool holds_plain_floats(const struct tensor *tensor);

/* The same, without the complex ones. */
bool holds_real_floats(const struct tensor *tensor);

/* The tensor itself; or if it is quantized, the float32 numbers that it stands for. */
const struct tensor *without_quantization(const struct tensor *tensor, struct arena *arena,
                                          struct error *error);

/* These read the stretch of an ingredient, by way of its scratch memory. */
bool stretch_read(struct stretch stretch, const struct tensor *ingredient, double *out);
bool stretch_add(struct stretch stretch, const struct tensor *ingredient, double factor,
                 double *sums);

/* For an ingredient that is read in no order, and so cannot be verified as it is read. Only the
 * first call costs a pass over it. */
bool verify_beforehand(const struct tensor *ingredient, enum verification verification,
                       struct error *error);
