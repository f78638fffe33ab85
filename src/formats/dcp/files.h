/* Opens the files of a save. */
#pragma once

#include "formats/dcp/save.h"

/* Reads the metadata into the save, and holds the files of pieces without reading them. One that is
 * missing or cut is a problem of the model. */
bool save_open_files(struct save *save, struct model *model, struct error *error);
