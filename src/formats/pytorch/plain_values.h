/* All that a pickle holds besides tensors, as JSON: the epoch, hyperparameters, optimizer settings.
 */
#pragma once

#include "formats/pytorch/python.h"

#include <jansson.h>

/* Adds a dict's entries to the object, or any other value as "value". An object shows as its class
 * and its attributes. Whatever is too long, too deep or within itself is cut short with "...". */
bool add_plain_values(json_t *object, struct py_value *root, struct error *error);
