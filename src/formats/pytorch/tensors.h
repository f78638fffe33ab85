/* The pickled values that are tensors: PyTorch's, in each form it has written, and NumPy's. */
#pragma once

#include "formats/pytorch/storages.h"
#include "model/problems.h"
#include "tensor/tensor_list.h"

enum pickled_kind {
    PICKLED_OTHER,
    PICKLED_VIEW,       /* (STORAGE, FIRST, SIZES, STRIDES, ...) */
    PICKLED_TYPED_VIEW, /* the same, with a type of its own */
    PICKLED_QUANTIZED,  /* the same, and then its scales */
    PICKLED_STORAGE,    /* the reference itself */
    PICKLED_META,       /* (DTYPE, SIZES, ...) */
    PICKLED_SPARSE,     /* (LAYOUT, (PARTS..., SIZES)), whose parts are tensors */
    PICKLED_NUMPY,
};

struct pickled {
    enum pickled_kind kind;
    struct py_value *value; /* of PICKLED_OTHER, what is inside any wrappers */
    const struct py_value *arguments;
    uint32_t dtype; /* if its class tells */
};

/* Sees through Parameter, Variable and subclasses of Tensor. */
struct pickled pickled_of(struct py_value *value);

/* Whether it is a tensor that is being trained. */
bool requires_gradient(struct py_value *value);

/* Where tensors go, and what they are read from. */
struct tensor_sink {
    struct tensor_list *list;
    const struct saved_value *saved;
    struct pickles *pickles;
    struct error *error;
    struct problems *notes;
    const struct buffer *extras; /* see script_code.h */
};

/* For any kind but PICKLED_OTHER and PICKLED_SPARSE. */
struct tensor *pickled_add(const struct tensor_sink *sink, struct span key, struct pickled pickled);
