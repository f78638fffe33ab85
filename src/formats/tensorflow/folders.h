/* Checkpoints, SavedModels, runs and base directories, as the catalog asks for them. */
#pragma once

#include "formats/folder_rules.h"

extern const struct folder_rules tf_folder_rules;
