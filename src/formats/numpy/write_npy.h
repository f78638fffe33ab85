/* A tensor as NumPy's .npy file, byte for byte as numpy.save writes it. */
#pragma once

#include "base/window.h"
#include "tensor/tensor.h"

bool npy_can_hold(const struct tensor *tensor);

/* Puts the whole file into the window, reading only what that wants. */
bool npy_put(const struct tensor *tensor, struct window *window, struct error *error);
