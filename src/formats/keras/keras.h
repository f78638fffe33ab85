/* What any format that stores a Keras config needs to make sense of it. */
#pragma once

#include "model/layers.h"
#include "model/python_json.h"

/* The tree of layers. `model` is an object with class_name and config, and `training` what Keras
 * calls a training or compile config, or NULL. Both must outlive the result. */
const struct keras_config *keras_config_read(json_t *model, json_t *training, const char *path,
                                             struct arena *arena, struct error *error);

/* Turns labels that hold the names of variables ("lstm_1/lstm_cell/kernel:0") into LAYER/WEIGHT,
 * where the layer is certain, and takes the state of metrics and generators out of the weights. */
bool keras_label_variables(const struct keras_config *config, const struct tensor_set *set,
                           struct tensor_label *labels, struct arena *arena, struct error *error);

/* For a format's `layers`. The labels are LAYER/WEIGHT. */
const struct layers *keras_layers(const struct keras_config *config, const struct tensor_set *set,
                                  const struct tensor_label *labels, struct arena *arena,
                                  struct error *error);

/* Adds a python_code note for whatever, at any depth, would make Keras run or import code. */
bool keras_check_code(json_t *config, const char *path, struct problems *problems,
                      struct error *error);
