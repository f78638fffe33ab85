/* TensorFlow's graphs as protobuf text. */
#pragma once

#include "formats/protobuf/text_dialect.h"

/* It knows the types that collections hold. */
extern const struct text_dialect tf_dialect;
