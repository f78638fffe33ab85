/* The state that was saved, nested again as torch.save would have it. That gives its tensors the
 * roles, and its plain values the form, that they have in one whole file. */
#pragma once

#include "formats/dcp/save.h"

/* Each of these does the job of the member of struct format with that name. */
bool dcp_label(const struct model *model, const struct tensor_set *set, struct tensor_label *labels,
               struct arena *arena, struct error *error);
json_t *dcp_metadata(const struct model *model, struct error *error);
