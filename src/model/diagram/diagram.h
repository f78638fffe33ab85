/* A model as people draw it: boxes for its layers, and arrows from its inputs to its outputs. It is
 * made from the layers where a model records how they connect, and else from its graph. */
#pragma once

#include "model/use.h"

enum box_kind {
    BOX_INPUT,
    BOX_OUTPUT,
    BOX_LAYER,
    BOX_PLAIN, /* what has no weights, such as a pooling or a sum */
};

struct box_weight {
    struct span label;
    struct shape shape;
};

struct box {
    enum box_kind kind;
    enum layer_op op;
    struct span title; /* what it does */
    struct span name;  /* any of these may be empty */
    struct span activation;
    struct span type; /* of an input or an output; or the shape that a layer gives */
    const char *gates;
    const struct box_weight *weights;
    size_t weight_count;
    bool gives_output; /* where the model's outputs have no boxes of their own */
};

struct arrow {
    uint32_t from;
    uint32_t to;
};

struct diagram {
    const struct box *boxes;
    size_t box_count;
    const struct arrow *arrows; /* no two alike */
    size_t arrow_count;
};

bool has_diagram(const struct model *model);

/* It lies in the arena. */
const struct diagram *model_diagram(const struct model *model, struct arena *arena,
                                    struct error *error);
