/* A SavedModel's fingerprint.pb: hashes that TensorFlow took when it saved. */
#pragma once

#include "model/model.h"

/* TensorFlow loads a model whose fingerprint is damaged, so that is only a warning. */
bool fingerprint_load(struct model *model, struct error *error);
