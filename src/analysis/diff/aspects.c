#include "analysis/diff/aspects.h"

#include "model/layers.h"

const char *aspect_name(enum aspect aspect)
{
    return (const char *[]){"graph", "layers", "config", "metadata"}[aspect];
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
    if (aspect == ASPECT_CONFIG)
        return model->config;
    if (!model->location.format->metadata || model->is_unreadable)
        return false;
    json_auto_t *metadata = model->location.format->metadata(model, &ignored);
    return !metadata || json_object_size(metadata);
}

enum aspect structure_in_common(const struct model *a, const struct model *b)
{
    for (enum aspect aspect = ASPECT_GRAPH; aspect <= ASPECT_CONFIG; aspect++)
        if (has_aspect(a, aspect) && has_aspect(b, aspect))
            return aspect;
    return ASPECT_COUNT;
}

bool is_left_out(const struct model *a, const struct model *b, enum aspect aspect,
                 bool compares_structure)
{
    if (compares_structure && aspect == structure_in_common(a, b))
        return false;
    return has_aspect(a, aspect) && has_aspect(b, aspect);
}
