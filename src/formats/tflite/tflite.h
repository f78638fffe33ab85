/* TensorFlow Lite, or LiteRT: a FlatBuffer, which large buffers and a zip of labels may follow. */
#pragma once

#include "model/format.h"

extern const struct format tflite_format;
