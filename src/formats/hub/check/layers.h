/* The number of layers that a config states, against the numbers in the keys. */
#pragma once

#include "formats/hub/check/rule.h"

struct stacked_layer {
    struct span stack; /* "model.layers" */
    uint64_t number;
    struct span within; /* the rest of the key */
};

/* By the first number in the key. False unless that counts layers. */
bool find_layer(struct span key, struct stacked_layer *layer);

bool check_layers(const struct section_check *check, struct error *error);
