/* How many channels a concatenation of feature maps may have, where no file records that. */
#pragma once

#include "base/util.h"

#define MOST_JOINED_CHANNELS 16384

struct joined_channels {
    uint64_t fewest;
    uint64_t most;
};

/* Any convolution's result may be a part, and so may its input. */
static inline void join_convolution(struct joined_channels *joined, uint64_t inputs,
                                    uint64_t outputs)
{
    joined->fewest = joined->most ? MIN(joined->fewest, outputs + 1) : outputs + 1;
    joined->most = MIN(joined->most + inputs + outputs, MOST_JOINED_CHANNELS);
}

/* The next number above `after` whose maps could be flattened to so many features; or 0. */
static inline uint64_t next_joined_count(struct joined_channels joined, uint64_t features,
                                         uint64_t after)
{
    uint64_t last = MIN(joined.most, features / 2);
    for (uint64_t channels = MAX(joined.fewest, after + 1); channels <= last; channels++)
        if (features % channels == 0)
            return channels;
    return 0;
}
