/* What the parts of summary.txt share. */
#pragma once

#include "model/model.h"

struct grouped {
    char text[32];
};

/* 1,234,567 */
struct grouped group_digits(uint64_t number);

/* Prints nothing for a model that records none. */
bool print_layers(struct buffer *out, const struct model *model, struct error *error);
