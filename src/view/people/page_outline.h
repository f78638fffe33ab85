/* The part of the page that unfolds. */
#pragma once

#include "view/people/portraits.h"

/* The portraits are as for print_page. */
bool print_page_outline(struct buffer *out, const struct model *model,
                        const struct portraits *portraits, struct error *error);
