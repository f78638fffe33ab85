/* What --force may delete of a folder that a copy is to replace. */
#pragma once

#include "formats/writing/folder.h"

extern const struct folder_kind hub_folder_kind;
