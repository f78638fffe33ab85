/* One thing that a collection shows: a model, a folder or a link. */
#pragma once

#include "model/location.h"

enum member_kind {
    MEMBER_FOLDER,
    MEMBER_MODEL,
    MEMBER_LINK
};

struct snapshot_entry {
    struct span path; /* in the tree; empty for its root; ends in a NUL */
    enum member_kind kind;
    struct location location;
    const char *given; /* the path that a computed model is made from, in place of a location */
    struct model_version version;
    bool is_by_name;    /* see struct discovered */
    bool may_be_torn;   /* its index and shards may come from two saves */
    const char *target; /* of a link */
};
