/* A safetensors file, or an index of several. */
#pragma once

#include "model/format.h"

extern const struct format safetensors_format;
