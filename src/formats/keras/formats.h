/* The formats that hold their tensors in HDF5. */
#pragma once

#include "model/format.h"

/* A .keras zip, or the same unzipped. */
extern const struct format keras_format;

/* Any one HDF5 file, or Keras's shards. */
extern const struct format hdf5_format;

/* For both formats' `nesting`. */
static inline enum nesting keras_nesting(const struct model *model)
{
    return NESTING_ALL;
}
