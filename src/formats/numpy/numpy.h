/* NumPy's .npy, which is one array, and .npz, which is a zip of them. */
#pragma once

#include "model/format.h"

extern const struct format numpy_format;
