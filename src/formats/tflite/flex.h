/* An op of TensorFlow's within a TFLite graph has its NodeDef among its custom options. */
#pragma once

#include "io/reader.h"

/* False if the options are not what the converter writes for such an op. */
bool find_flex_node(struct reader *reader, struct region options, struct region *node);
