/* Writes an edit as a TensorFlow checkpoint. */
#pragma once

#include "formats/tensorflow/checkpoint/write_files.h"

extern const struct writer checkpoint_writer;

/* Fills in the edit and the entries. */
bool checkpoint_prepare(struct checkpoint_output *files, struct model_edit *edit,
                        struct error *error);
