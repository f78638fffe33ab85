/* GGUF, the format of llama.cpp: one file, or the numbered parts of a split. */
#pragma once

#include "model/format.h"

extern const struct format gguf_format;
