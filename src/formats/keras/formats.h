/* The formats that hold their tensors in HDF5. */
#pragma once

#include "model/model.h"

/* A .keras zip, or the same unzipped. */
extern const struct format keras_format;

/* Any one HDF5 file, or Keras's shards. */
extern const struct format hdf5_format;

/* For both formats' `nesting`. */
static inline enum nesting keras_nesting(const struct model *model)
{
    return NESTING_ALL;
}

/* Keras 3 keeps each layer's weights as "vars/0" and so on. */
static inline enum load_rule keras_loading(const struct model *model)
{
    for (size_t i = 0; i < model->tensors.count; i++)
        if (!span_is(span_after_last(span_parent(model->tensors.tensors[i].key), '/'), "vars"))
            return LOADING_BY_NAME;
    return LOADING_BY_POSITION;
}
