/* Runs smfs-hdf5 on a source. It leaves the process's signal handlers and other children alone, so
 * any thread of any program may call it. */
#pragma once

#include "io/source.h"

/* Gathers the records of protocol.h. If the helper crashes, they lack their end. If it is killed
 * or hangs, which says nothing of the file, this fails. */
bool hdf5_run_helper(const struct source *source, uint64_t claimed_size, struct buffer *records,
                     struct error *error);
