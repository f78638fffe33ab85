/* Writes an edit as a whole SavedModel: a new checkpoint, and copies of the other files. */
#pragma once

#include "formats/writing/writer.h"

extern const struct writer saved_model_writer;
