/* Lists the tensors that have a use, and asks each source of evidence in turn. */
#include "model/inner_weights.h"
#include "model/layers.h"
#include "model/names/labels.h"
#include "model/uses/evidence.h"

static void list_all(struct buffer *listed, const struct tensor_paths *paths)
{
    buffer_add(listed, paths->sorted, paths->count * sizeof *paths->sorted);
}

static bool list_tensors(struct uses *uses, const struct model *model,
                         const struct tensor_label *labels, struct arena *arena,
                         struct error *error)
{
    AUTO(buffer_free) struct buffer listed = {0};
    const struct tensor_paths *named = by_name_paths(model, error);
    const struct tensor_paths *weights = named ? inner_weights(model, error) : NULL;
    const struct tensor_paths *parameters = weights ? inner_parameters(model, error) : NULL;
    if (!parameters)
        return false;
    for (size_t i = 0; i < named->count; i++)
        if (model_holds_constants(model) ||
            labels[tensor_number(named->sorted[i].tensor)].role == ROLE_WEIGHT)
            BUFFER_PUSH(&listed, named->sorted[i]);
    list_all(&listed, weights);
    list_all(&listed, parameters);
    uses->count = BUFFER_COUNT(&listed, struct tensor_path);
    sort_items(listed.data, uses->count, sizeof *uses->listed, span_order);
    uses->listed = arena_adopt(arena, &listed, error);
    return uses->listed;
}

static bool uses_from_layers(struct uses *uses, const struct model *model, struct error *error)
{
    const struct layers *layers = model_layers(model, error);
    for (size_t i = 0; layers && i < layers->count; i++) {
        const struct layer *layer = &layers->items[i];
        for (size_t n = 0; n < layer->weight_count; n++) {
            const struct layer_weight *weight = &layer->weights[n];
            struct use *use = use_of(uses, weight->tensor);
            if (weight->op && !use->evidence)
                *use = (struct use){.layer = layer->name,
                                    .op = weight->op,
                                    .kind = weight->kind,
                                    .axes = weight->axes,
                                    .evidence = EVIDENCE_CONFIG,
                                    .framework = FRAMEWORK_KERAS};
        }
    }
    return layers;
}

static void *build_uses(const void *subject, struct arena *arena, struct error *error)
{
    const struct model *model = subject;
    const struct tensor_label *labels = model_labels(model, error);
    const struct tensor_set *set = labels ? model_tensors(model, error) : NULL;
    const struct tensor_set *inner = set ? inner_constants(model, error) : NULL;
    struct uses *uses = inner ? ARENA_NEW(arena, struct uses, 1, error) : NULL;
    if (!uses)
        return NULL;
    uses->tensors = set;
    uses->item_count = set->count + inner->count;
    uses->items = ARENA_NEW(arena, struct use, uses->item_count, error);
    if (!uses->items || !list_tensors(uses, model, labels, arena, error))
        return NULL;
    if (!uses_from_layers(uses, model, error) && !error_is_permanent(error))
        return NULL;
    if (model->default_graph && !uses_from_graph(uses, model, arena, error) &&
        !error_is_permanent(error))
        return NULL;
    return uses_from_names(uses, labels, model_holds_constants(model), error) ? uses : NULL;
}

const struct uses *model_uses(const struct model *model, struct error *error)
{
    return memo_get(model->memo, build_uses, model, error);
}

const char *evidence_name(enum evidence evidence)
{
    return (const char *[]){"-", "name", "config", "graph"}[evidence];
}
