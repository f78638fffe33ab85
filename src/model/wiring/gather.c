/* Chooses whether the wiring is taken from a model's layers or from its graph. */
#include "model/wiring/draft.h"

static void draft_free(struct wiring_draft *draft)
{
    buffer_free(&draft->layers);
    buffer_free(&draft->nodes);
}

static bool draft_reset(struct wiring_draft *draft)
{
    struct wiring *wiring = draft->wiring;
    draft_free(draft);
    buffer_add_repeated(&draft->layers, 0, sizeof(struct wired_layer));
    buffer_add_repeated(&draft->nodes, 0, sizeof(struct wired_node));
    wiring->is_from_config = false;
    wiring->sites = ARENA_NEW(draft->arena, struct site, wiring->uses->item_count, draft->error);
    return wiring->sites && buffer_ok(&draft->layers, draft->error) &&
           buffer_ok(&draft->nodes, draft->error);
}

/* Only a graph shows what a class of the user's does with its weights. */
static bool tell_all(const struct layers *layers)
{
    for (size_t i = 0; i < layers->count; i++)
        if (layers->items[i].weight_count && !layers->items[i].op)
            return false;
    return layers_are_connected(layers);
}

static bool wire_what_is_recorded(struct wiring_draft *draft, const struct model *model)
{
    const struct layers *layers = model_layers(model, draft->error);
    if (!layers && !error_is_permanent(draft->error))
        return false;
    if (model->default_graph && !(layers && tell_all(layers)))
        return wire_graph(draft, model);
    return !layers || wire_layers(draft, layers);
}

static void *build_wiring(const void *model, struct arena *arena, struct error *error)
{
    struct wiring *wiring = ARENA_NEW(arena, struct wiring, 1, error);
    if (!wiring)
        return NULL;
    AUTO(draft_free) struct wiring_draft draft = {.wiring = wiring, .arena = arena, .error = error};
    wiring->uses = model_uses(model, error);
    if (!wiring->uses || !draft_reset(&draft))
        return NULL;
    if (!wire_what_is_recorded(&draft, model) &&
        !(error_is_permanent(error) && draft_reset(&draft)))
        return NULL;
    if (!wire_names(&draft, model) || !name_sites(&draft, model))
        return NULL;
    wiring->layer_count = BUFFER_COUNT(&draft.layers, struct wired_layer);
    wiring->node_count = BUFFER_COUNT(&draft.nodes, struct wired_node);
    wiring->layers = arena_adopt(arena, &draft.layers, error);
    wiring->nodes = wiring->layers ? arena_adopt(arena, &draft.nodes, error) : NULL;
    return wiring->nodes ? wiring : NULL;
}

const struct wiring *model_wiring(const struct model *model, struct error *error)
{
    return memo_get(model->memo, build_wiring, model, error);
}

const char *projection_name(enum projection projection)
{
    return (const char *[]){
        "-", "query", "key", "value", "output", "gate", "up projection"}[projection];
}
