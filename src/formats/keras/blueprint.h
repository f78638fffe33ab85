/* The settings of Keras's built-in layers, in terms that other frameworks share. */
#pragma once

#include "model/layers.h"

/* For struct layers. */
struct blueprint keras_blueprint(const struct layers *layers, size_t number);
