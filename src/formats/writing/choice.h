/* What an edit has to ask of all the writers together. */
#pragma once

#include "formats/writing/writer.h"

/* By the name of the destination. Fails for the extension of a format that is not written. */
const struct writer *writer_for(const char *destination, struct error *error);

/* For model_edit's `structure`. */
const struct tensor *structure_tensor(const struct model_edit *edit);
