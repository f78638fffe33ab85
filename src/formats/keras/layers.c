#include "formats/keras/blueprint.h"
#include "formats/keras/links.h"
#include "formats/keras/settings.h"
#include "formats/keras/training.h"
#include "formats/keras/uses.h"

struct named_row {
    struct span name;
    size_t row;
};

struct owned_weight {
    size_t row;
    struct layer_weight weight;
};

static int owner_order(const void *a, const void *b)
{
    const struct owned_weight *first = a;
    const struct owned_weight *second = b;
    int order = ORDER(first->row, second->row);
    return order ? order : span_compare(first->weight.name, second->weight.name);
}

/* Each weight goes to the row with the longest name that its own starts with, or to NO_ROW. */
static bool find_owners(const struct keras_config *config, const struct tensor_set *set,
                        const struct tensor_label *labels, struct buffer *owned,
                        struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct named_row *rows = ARENA_NEW(&scratch, struct named_row, config->row_count, error);
    if (!rows)
        return false;
    for (size_t i = 0; i < config->row_count; i++)
        rows[i] = (struct named_row){config->rows[i]->path, i};
    sort_items(rows, config->row_count, sizeof *rows, span_order);
    for (size_t i = 0; i < set->count; i++) {
        if (labels[i].role != ROLE_WEIGHT)
            continue;
        const struct named_row *owner = NULL;
        for (struct span scope = labels[i].name; !owner && (scope = span_parent(scope)).size;)
            owner = span_search(scope, rows, config->row_count, sizeof *rows);
        struct owned_weight weight = {
            owner ? owner->row : NO_ROW,
            {span_from(labels[i].name, owner ? owner->name.size + 1 : 0), &set->tensors[i]}};
        BUFFER_PUSH(owned, weight);
    }
    sort_items(owned->data, BUFFER_COUNT(owned, struct owned_weight), sizeof(struct owned_weight),
               owner_order);
    return buffer_ok(owned, error);
}

static void share_weights(struct layer *to, const struct layer *from)
{
    if (to->weight_count || !from->weight_count)
        return;
    to->weights = from->weights;
    to->weight_count = from->weight_count;
    to->parameters = from->parameters;
    to->has_all_weights = from->has_all_weights;
}

static bool add_weights(const struct keras_config *config, const struct tensor_set *set,
                        const struct tensor_label *labels, struct layer *rows, struct arena *arena,
                        struct error *error)
{
    AUTO(buffer_free) struct buffer found = {0};
    if (!find_owners(config, set, labels, &found, error))
        return false;
    const struct owned_weight *owned = BUFFER_ITEMS(&found, struct owned_weight);
    size_t count = BUFFER_COUNT(&found, struct owned_weight);
    struct layer_weight *weights = ARENA_NEW(arena, struct layer_weight, count, error);
    if (!weights)
        return false;
    /* A weight that has found no row may belong to any that seems to have none. */
    bool all_are_owned = count && owned[count - 1].row != NO_ROW;
    for (size_t i = 0; i < config->row_count; i++)
        rows[i].has_all_weights = all_are_owned && !set->incomplete;
    for (size_t i = 0; i < count && owned[i].row != NO_ROW; i++) {
        struct layer *row = &rows[owned[i].row];
        const struct tensor *tensor = owned[i].weight.tensor;
        weights[i] = owned[i].weight;
        tell_use(config->rows[owned[i].row], &weights[i]);
        if (!row->weight_count++) {
            row->weights = &weights[i];
            row->has_all_weights = !set->incomplete;
        }
        row->has_all_weights &= add_fits(row->parameters, tensor->elements, &row->parameters) &&
                                (tensor->elements || !tensor->fault);
    }
    for (size_t pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < config->row_count; i++) {
            const struct keras_layer *twin = config->rows[i]->twin;
            if (twin)
                share_weights(&rows[pass ? i : twin->row], &rows[pass ? twin->row : i]);
        }
    }
    return true;
}

const struct layers *keras_layers(const struct keras_config *config, const struct tensor_set *set,
                                  const struct tensor_label *labels, struct arena *arena,
                                  struct error *error)
{
    struct layers *layers = ARENA_NEW(arena, struct layers, 1, error);
    struct layer *rows = layers ? ARENA_NEW(arena, struct layer, config->row_count, error) : NULL;
    if (!rows)
        return NULL;
    *layers = (struct layers){.model_name = config->root.name,
                              .model_class = config->root.class_name,
                              .items = rows,
                              .count = config->row_count,
                              .list_settings = keras_list_settings,
                              .blueprint = keras_blueprint,
                              .own = config};
    for (size_t i = 0; i < config->row_count; i++) {
        const struct keras_layer *layer = config->rows[i];
        rows[i] = (struct layer){.name = layer->path,
                                 .class_name = layer->class_name,
                                 .is_trainable = layer->is_trainable,
                                 .settings = layer->settings};
        if (!tell_behaviour(layer, &rows[i], arena, error))
            return NULL;
    }
    if (json_object_size(config->training)) {
        layers->training = keep_json(keras_training(config->training), arena, error);
        if (!layers->training)
            return NULL;
    }
    if (!link_layers(config, rows, arena, error))
        return NULL;
    return add_weights(config, set, labels, rows, arena, error) ? layers : NULL;
}
