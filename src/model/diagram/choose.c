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

/* A subclass of a model lists its layers, and only its graph shows what it does with them. */
static bool are_connected(const struct layers *layers)
{
    size_t fed = 0;
    for (size_t i = 0; layers && i < layers->count; i++)
        fed += layers->items[i].input_count || layers->items[i].is_input;
    return fed && fed + 1 >= layers->count;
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
    bool takes_graph = model->default_graph && !are_connected(layers_if_any(model));
    bool is_drawn = takes_graph ? sketch_graph(&sketch, model) : sketch_layers(&sketch, model);
    return is_drawn ? sketch_finish(&sketch) : NULL;
}
