/* Finds smfs-hdf5, from a build tree or from an installation that may have been moved. */
#pragma once

#include "base/arena.h"

const char *hdf5_helper_path(struct arena *arena, struct error *error);
