/* A .metadata is a bare pickle of a dataclass. Its state_dict_metadata describes each entry, its
 * storage_data places each piece, and its planner_data has each entry's path. */
#pragma once

#include "formats/dcp/records.h"

/* Adds the entries of one .metadata to the save, or their pieces if it has them already. */
bool metadata_read(struct save_names *names, const struct source *source, struct error *error);

/* Once all are read: sorts the entries, and sets aside the pieces that several ranks have saved. */
bool metadata_finish(struct save *save, struct error *error);
