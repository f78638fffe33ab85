/* TensorFlow.js: a model.json, or its manifest of weights alone, with shards of raw bytes beside
 * it. */
#pragma once

#include "model/format.h"

extern const struct format tfjs_format;
