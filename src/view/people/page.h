/* A model as one web page, which has no script and uses no network. */
#pragma once

#include "view/people/portraits.h"

/* With portraits of all entries, the page stands alone. With NULL, it shows the plots that lie
 * beside it in the tree, and reads no tensor data. */
bool print_page(struct buffer *out, const struct model *model, const struct portraits *portraits,
                struct error *error);
