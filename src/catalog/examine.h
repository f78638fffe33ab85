/* Reads those files of a folder that may be models. */
#pragma once

#include "catalog/discovery.h"

/* Appends them to the discovery's `examined`, in the order of the listing. */
bool examine_files(struct discovery *discovery, const struct listing *listing, struct error *error);
