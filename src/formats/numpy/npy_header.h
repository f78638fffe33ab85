/* An npy file is a magic string, a version, the size of its header, the header, and the elements.
 * The header is Python: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), } */
#pragma once

#include "formats/numpy/array.h"

#define NPY_MAGIC "\x93NUMPY"

bool npy_read_header(const struct source *source, struct array *array, struct arena *arena,
                     struct error *error);
