/* Which elements of a weight each of its scales applies to. */
#pragma once

#include "tensor/quantization.h"

#include <jansson.h>

/* Completes a quantization that has only its tensors, from their shapes and a quantization_config
 * that may be NULL. False if they do not fit the weight, or could do so in two ways. */
bool lay_out_scales(struct quantization *quantization, struct shape weight, json_t *settings);
