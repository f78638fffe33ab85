/* The version folders of a base directory, as TF Serving sees them. */
#pragma once

#include "formats/serving.h"
#include "formats/tensorflow/sniff.h"

/* TensorFlow picks its parser by the name. */
const char *saved_model_name_for(const struct content *content);
