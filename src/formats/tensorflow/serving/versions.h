/* The version folders of a base directory, as TF Serving sees them. */
#pragma once

#include "formats/tensorflow/sniff.h"
#include "model/model.h"

/* As `find_version` in struct serving_checks. */
bool find_served_version(struct store *store, const char *base, const char **directory,
                         struct problems *problems, struct arena *arena, struct error *error);

/* TensorFlow picks its parser by the name. */
const char *saved_model_name_for(const struct content *content);
