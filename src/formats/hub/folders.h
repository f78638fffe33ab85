/* Folders as Hugging Face's libraries read them. */
#pragma once

#include "formats/folder_rules.h"

extern const struct folder_rules hub_folder_rules;
