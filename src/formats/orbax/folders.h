/* Finds the save that a folder or a file stands for. A location's path is an item or a step. */
#pragma once

#include "formats/folder_rules.h"

extern const struct folder_rules orbax_folder_rules;

/* These do the jobs of the members of struct format with those names. */
bool orbax_probe(const struct probe *probe, struct bid *bid, struct error *error);
bool orbax_owns_name(struct span name);
bool orbax_version(const struct location *location, struct model_version *version,
                   struct error *error);
