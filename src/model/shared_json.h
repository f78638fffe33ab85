/* Large JSON in little memory. A config or a graph says the same of layer after layer, and Jansson
 * takes over 200 bytes for each object. So parts that are spelled alike become one value. */
#pragma once

#include "base/span.h"

#include <jansson.h>

/* The value that json_loadb gives, but a change to one part of it may show in others. Returns NULL
 * for invalid JSON, and for some that is only unusual; json_loadb can then tell which. */
json_t *json_load_shared(struct span text);
