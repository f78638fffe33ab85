/* The checkpoints that JAX's Orbax writes. */
#pragma once

#include "model/format.h"

extern const struct format orbax_format;
