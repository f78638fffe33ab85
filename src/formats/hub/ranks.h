/* Files that the processes of one training step wrote, each with a part of the model. They do not
 * record how the parts fit together, so only their framework can join them. */
#pragma once

#include "formats/folder_rules.h"

/* As `join_ranks` in struct folder_rules. */
const char *join_ranks(const char *path, const char *other);

bool has_ranks(const struct listing *folder);

/* Gives the claim a notice of what they are, if the folder has any. */
bool note_ranks(const struct listing *folder, struct claim *claim, struct arena *arena,
                struct error *error);
