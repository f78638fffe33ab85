#include "formats/keras/variables.h"

#include "base/interrupt.h"
#include "formats/keras/classes.h"
#include "model/words.h"

#define MOST_PARTS_IN_NAME 4 /* a layer may be called "conv1/bn" */

/* Walks the runs of one or more parts, short of the last: by start, and the shortest first. */
struct scopes {
    struct span name;
    size_t start, end, parts;
};

static bool next_scope(struct scopes *scopes, struct span *scope)
{
    struct span directory = span_parent(scopes->name);
    if (scopes->parts == MOST_PARTS_IN_NAME || scopes->end > directory.size) {
        scopes->start += span_before(span_from(directory, scopes->start), '/').size + 1;
        scopes->end = scopes->start;
        scopes->parts = 0;
    }
    if (scopes->start >= directory.size)
        return false;
    scopes->end += span_before(span_from(directory, scopes->end), '/').size + 1;
    scopes->parts++;
    *scope = span_from(span_head(directory, scopes->end - 1), scopes->start);
    return true;
}

/* What follows the owner's own name in a variable's, or else all of it. */
static struct span name_within(struct span name, struct span owner)
{
    for (int pass = 0; pass < 2; pass++) {
        struct scopes scopes = {name};
        for (struct span scope; next_scope(&scopes, &scope);)
            if (span_equal(pass ? span_without_counter(scope) : scope, owner))
                return span_from(name, scopes.end);
    }
    bool is_keras1 = !span_parent(name).size && name.size > owner.size + 1 &&
                     span_has_prefix(name, owner) && name.data[owner.size] == '_';
    return is_keras1 ? span_from(name, owner.size + 1) : name;
}

static const struct keras_layer *layer_within(const struct keras_config *config,
                                              const struct keras_layer *model, struct span name)
{
    const struct keras_layer *child = keras_child(config, model, name);
    return child ? child : keras_descendant(config, model, name);
}

/* The row that owns a variable of the model, or NULL. Leaves in `name` what follows the row's. */
static const struct keras_layer *find_row(const struct keras_config *config,
                                          const struct keras_layer *model, struct span *name)
{
    struct scopes scopes = {*name};
    for (struct span scope; next_scope(&scopes, &scope);) {
        const struct keras_layer *layer = layer_within(config, model, scope);
        if (!layer && !span_equal(scope, model->name)) {
            layer = layer_within(config, model, span_without_counter(scope));
            layer = layer && !layer->is_model ? layer : NULL;
        }
        if (layer) {
            *name = span_from(*name, scopes.end);
            return layer->is_model ? find_row(config, layer, name) : layer;
        }
    }
    for (size_t size = span_parent(*name).size ? 0 : name->size; size-- > 1;) {
        const struct keras_layer *layer =
            name->data[size] == '_' ? layer_within(config, model, span_head(*name, size)) : NULL;
        if (layer && !layer->is_model) {
            *name = span_from(*name, size + 1);
            return layer;
        }
    }
    return NULL;
}

static struct span under_layer(const struct keras_layer *layer, struct span name,
                               struct arena *arena, struct error *error)
{
    if (layer->is_built_in && class_is_simple(class_named(layer->snake_class)))
        name = span_after_last(name, '/');
    return join_names(layer->path, name, arena, error);
}

struct span name_in_layer(const struct keras_layer *layer, struct span variable,
                          struct arena *arena, struct error *error)
{
    return under_layer(layer, name_within(variable, layer->name), arena, error);
}

static struct span name_variable(const struct variable_group *group,
                                 const struct keras_layer *layer, struct span stored,
                                 struct arena *arena, struct error *error)
{
    span_strip_suffix(&stored, ":0");
    struct span name = stored;
    if (layer && (layer->is_model || !layer->parent))
        layer = find_row(group->config, layer, &name);
    else if (group->owner.size)
        name = name_within(stored, group->owner);
    return layer ? under_layer(layer, name, arena, error)
                 : join_names(group->owner, name, arena, error);
}

bool label_variable_group(const struct variable_group *group, struct arena *arena,
                          struct error *error)
{
    const struct keras_config *config = group->config;
    const struct keras_layer *owner = !config ? NULL
                                      : group->owner.size
                                          ? keras_child(config, &config->root, group->owner)
                                          : &config->root;
    AUTO(arena_free) struct arena scratch = {0};
    struct span *names = ARENA_NEW(&scratch, struct span, 2 * group->count, error);
    if (!names)
        return false;
    struct span *sorted = names + group->count;
    for (size_t i = 0; i < group->count; i++) {
        /* An optimizer's state is named after its weight, and belongs to no layer. */
        const struct tensor_label *label = &group->labels[i];
        sorted[i] = names[i] = label->role == ROLE_OPTIMIZER
                                   ? group->tensors[i].key
                                   : name_variable(group, owner, label->name, arena, error);
        if (!names[i].data || !keep_going(error))
            return false;
    }
    /* Two of one name show that the scopes were misread, so that none can be trusted. */
    bool is_misread = false;
    sort_items(sorted, group->count, sizeof *sorted, span_order);
    for (size_t i = 1; i < group->count; i++)
        is_misread |= span_equal(sorted[i - 1], sorted[i]);
    for (size_t i = 0; i < group->count; i++) {
        struct tensor_label *label = &group->labels[i];
        if (label->role == ROLE_WEIGHT && is_bookkeeping(label->name, &group->tensors[i]))
            label->role = ROLE_OTHER;
        label->name = is_misread ? group->tensors[i].key : names[i];
    }
    return true;
}

bool keras_label_variables(const struct keras_config *config, const struct tensor_set *set,
                           struct tensor_label *labels, struct arena *arena, struct error *error)
{
    struct variable_group group = {config, SPAN(""), set->tensors, labels, set->count};
    return label_variable_group(&group, arena, error);
}
