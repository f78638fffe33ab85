/* What TensorFlow's ops are to a walk. */
#pragma once

#include "model/graph/links.h"

struct op_traits tf_op_traits(struct span op);
