/* What two models may have besides their tensors, and which of that a comparison has left out. */
#pragma once

#include "model/model.h"

enum aspect {
    ASPECT_GRAPH,
    ASPECT_LAYERS,
    ASPECT_CONFIG,
    ASPECT_METADATA,
    ASPECT_COUNT
};

const char *aspect_name(enum aspect aspect);

/* One that cannot be read counts, since it is there to be compared. */
bool has_aspect(const struct model *model, enum aspect aspect);

/* What diff --graph compares: the first of graph, layers and config that both have. ASPECT_COUNT if
 * they have none in common. */
enum aspect structure_in_common(const struct model *a, const struct model *b);

bool is_left_out(const struct model *a, const struct model *b, enum aspect aspect,
                 bool compares_structure);
