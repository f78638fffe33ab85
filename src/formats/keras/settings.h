/* A Keras config as a flat list of settings, in which equal settings are spelled alike. */
#pragma once

#include "model/layers.h"

/* As the `list_settings` of layers whose own is a struct keras_config. */
bool keras_list_settings(const struct layers *layers, enum layer_identity identity,
                         struct buffer *settings, struct arena *arena, struct error *error);
