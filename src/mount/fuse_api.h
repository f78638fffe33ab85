/* libfuse, and the one place that knows its versions apart. */
#pragma once

#define FUSE_USE_VERSION 312
#include <fuse_lowlevel.h>
#include <stdbool.h>

/* Asking for what the kernel lacks would abort the mount. */
static inline void want_feature(struct fuse_conn_info *connection, unsigned feature, bool wanted)
{
#if FUSE_VERSION >= FUSE_MAKE_VERSION(3, 17)
    if (wanted)
        fuse_set_feature_flag(connection, feature);
    else
        fuse_unset_feature_flag(connection, feature);
#else
    if (wanted)
        connection->want |= connection->capable & feature;
    else
        connection->want &= ~feature;
#endif
}
