#include "analysis/diff/aspects.h"

#include "model/layers.h"

const char *aspect_name(enum aspect aspect)
{
    return (const char *[]){"graph", "layers", "metadata"}[aspect];
}

bool has_aspect(const struct model *model, enum aspect aspect)
{
    struct error ignored;
    if (aspect == ASPECT_GRAPH)
        return model->default_graph;
    if (aspect == ASPECT_LAYERS) {
        const struct layers *layers = model_layers(model, &ignored);
        return !layers || layers->count;
    }
    if (!model->location.format->metadata || model->is_unreadable)
        return false;
    json_auto_t *metadata = model->location.format->metadata(model, &ignored);
    return !metadata || json_object_size(metadata);
}

enum aspect structure_in_common(const struct model *a, const struct model *b)
{
    if (has_aspect(a, ASPECT_GRAPH) && has_aspect(b, ASPECT_GRAPH))
        return ASPECT_GRAPH;
    return has_aspect(a, ASPECT_LAYERS) && has_aspect(b, ASPECT_LAYERS) ? ASPECT_LAYERS
                                                                        : ASPECT_COUNT;
}

bool is_left_out(const struct model *a, const struct model *b, enum aspect aspect,
                 bool compares_structure)
{
    if (compares_structure && aspect == structure_in_common(a, b))
        return false;
    return has_aspect(a, aspect) && has_aspect(b, aspect);
}
