/* Keeps a partitioned variable in its partitions. A program restores those one by one, and
 * TensorFlow cuts them from a whole tensor only for some types, reading all of it for each. */
#pragma once

#include "formats/tensorflow/checkpoint/write_bundle.h"

/* Whether the original is in partitions that the entry can have too. */
bool slices_can_stay(const struct bundle_entry *entry, const struct tensor *original);

/* Lists the original's partitions in the entry, and appends an entry for each. */
bool slices_add(struct bundle_entry *entry, const struct tensor *original, struct buffer *entries,
                struct arena *arena, struct error *error);
