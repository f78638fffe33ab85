/* What smtool show prints of a whole model: a line for each weight, and then their total. */
#pragma once

#include "view/people/portraits.h"
#include "view/people/screen.h"

bool print_weights_table(struct buffer *out, const struct portraits *portraits, bool of_all,
                         struct screen screen, struct error *error);
