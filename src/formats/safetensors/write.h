/* Writes safetensors: a JSON header, and then the tensors end to end. */
#pragma once

#include "formats/writing/export.h"

extern const struct export_format safetensors_export;
extern const struct writer safetensors_writer;
