/* What every writer does with the tensors of an edit. */
#pragma once

#include "formats/writing/writer.h"

struct keyed_tensor {
    struct span key; /* in the copy */
    uint32_t number; /* among the edit's tensors */
};

struct contents {
    struct keyed_tensor *items; /* by key */
    size_t count;
};

struct content_rules {
    const char *title; /* of the format */
    bool (*can_hold)(const struct tensor *tensor);
    /* A name that fails gives way to its path. Without this, tensors keep their keys. */
    bool (*can_name)(struct span name);
    bool finds_scales; /* its readers know a quantized weight by the tensors beside it */
};

/* Lists what goes into the copy. Fails for a tensor that cannot be read or held or that would lose
 * its scales, and for two with one key. Where names serve as keys, it leaves out the copies and the
 * structure. */
bool contents_choose(struct contents *contents, struct model_edit *edit,
                     const struct content_rules *rules, struct error *error);
