/* The names of a checkpoint's files. */
#pragma once

#include "base/span.h"

#define INDEX_SUFFIX ".index"
#define META_SUFFIX ".meta"
#define DATA_SUFFIX ".data" /* before the shard's number; a V1 shard has only the number */
#define SHARD_FORMAT "-%05u-of-%05u"

/* If the name ends in "-00001-of-00004", or in the pattern "-?????-of-00004" that stands for every
 * shard, removes that and returns the count. Otherwise returns 0. */
unsigned strip_shard_suffix(struct span *name);

/* Removes ".data-00001-of-00004". The number is removed even if ".data" does not come before it. */
static inline bool strip_data_shard_suffix(struct span *name)
{
    return strip_shard_suffix(name) && span_strip_suffix(name, DATA_SUFFIX);
}
