/* NumPy's arrays, wherever their bytes lie. */
#pragma once

#include "tensor/tensor_list.h"

struct array_type {
    uint32_t dtype;
    uint64_t size; /* of an element as it is stored */
    bool big_endian;
    bool is_unicode;
    const char *obstacle; /* why it cannot be read, to follow "tensor KEY"; or NULL */
    bool is_pickled;
};

/* From a descr such as "<f4", or a list of fields. */
struct array_type array_type_of(struct span descr);

struct array {
    struct array_type type;
    struct shape shape; /* outlives the list */
    bool is_fortran;
    struct region data; /* as struct strided has it, but it may be too short */
};

struct tensor *array_add(struct tensor_list *list, struct span key, struct array array,
                         struct error *error);
