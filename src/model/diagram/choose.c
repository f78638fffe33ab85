/* Chooses whether a model is drawn from its layers or from its graph. */
#include "model/diagram/sketch.h"
#include "model/layers.h"

/* Damage leaves the layers out, and smtool check names it. */
static const struct layers *layers_if_any(const struct model *model)
{
    struct error ignored;
    const struct layers *layers = model_layers(model, &ignored);
    return layers && layers->count ? layers : NULL;
}

bool has_diagram(const struct model *model)
{
    return model->default_graph || layers_if_any(model);
}

const struct diagram *model_diagram(const struct model *model, struct arena *arena,
                                    struct error *error)
{
    AUTO(sketch_free) struct sketch sketch = sketch_start(arena, error);
    if (!buffer_ok(&sketch.drafts, error))
        return NULL;
    const struct layers *layers = layers_if_any(model);
    bool takes_graph = model->default_graph && !(layers && layers_are_connected(layers));
    bool is_drawn = takes_graph ? sketch_graph(&sketch, model) : sketch_layers(&sketch, model);
    return is_drawn ? sketch_finish(&sketch) : NULL;
}
