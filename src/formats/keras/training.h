/* training.json, from what Keras stores of compile(). */
#pragma once

#include <jansson.h>

/* A new reference; NULL if memory runs out. */
json_t *keras_training(json_t *stored);
