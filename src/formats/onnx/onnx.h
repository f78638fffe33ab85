/* ONNX: one protobuf message, whose large tensors may lie in files beside it. */
#pragma once

#include "model/format.h"

extern const struct format onnx_format;
