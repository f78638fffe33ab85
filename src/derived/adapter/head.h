/* A head that is tied to the table of tokens, and so is not stored. Its name and what its being
 * tied means are in the architecture's code alone, so only what is certain of them is used. */
#pragma once

#include "derived/adapter/peft.h"

/* Whether a weight that the base lacks, with that name and shape, is such a head or another name of
 * the table. */
bool is_unstored_twin(const struct model *base, struct span module, struct shape shape);

/* What such a head is called once the adapter has replaced the table. It is empty if the model that
 * was trained has no head. Fails if that cannot be told. */
bool name_parted_head(const struct model *base, const struct adapter *adapter, struct span *key,
                      struct error *error);

/* Has the config say that nothing is tied, and leaves the rest of its text as it is. Fails for an
 * architecture that would then compute something else. */
bool untie_config(struct model_config *config, struct arena *arena, struct error *error);
