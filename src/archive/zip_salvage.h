/* Finds the members of a zip that has lost its directory, by going from header to header. */
#pragma once

#include "archive/archive.h"

/* Gives the archive a fault, unless it has one. */
bool zip_salvage(struct member_list *list, struct error *error);
