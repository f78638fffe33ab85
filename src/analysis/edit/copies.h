/* Keras 3 exports each variable twice, and the copy has no path by which a change could reach it.
 */
#pragma once

#include "formats/writing/writer.h"

/* Does to each copy what has been done to its original. */
bool copies_follow(struct model_edit *edit, struct error *error);
