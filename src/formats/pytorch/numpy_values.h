/* NumPy's arrays and scalars, as it pickles them. */
#pragma once

#include "formats/pytorch/pickle.h"
#include "tensor/tensor_list.h"

/* Of numbers or strings. One of objects is a value like any other, with a list in its state. */
bool is_numpy_array(const struct py_value *value);

/* The list in an array of objects, or the only object of one without axes. NULL for other values.
 */
struct py_value *numpy_objects(const struct py_value *value);

/* The source is the pickle's. */
struct tensor *numpy_array_add(struct tensor_list *list, struct span key,
                               const struct py_value *value, const struct source *source,
                               struct pickles *pickles, struct error *error);

/* Whether it is a scalar of a real type or a bool. If so, sets the same as Python has it. */
bool numpy_scalar(const struct py_value *value, struct py_value *scalar);
