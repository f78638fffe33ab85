/* What torch.save and torch.jit.save write, or an index of several such files. */
#pragma once

#include "model/format.h"

extern const struct format pytorch_format;
