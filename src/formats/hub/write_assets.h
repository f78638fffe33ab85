/* Which of the other files in a model's folder a copy takes along. */
#pragma once

#include "formats/writing/writer.h"

/* Those that are needed to load the model or to pass it on. Other weights would be stale in a copy,
 * and whatever else lies about is not the model's to give away. */
bool goes_into_copy(const struct model_edit *edit, const struct asset *asset);

/* Says what is left out, and what stays a link. */
void note_assets(struct model_edit *edit);
