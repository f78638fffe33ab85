#include "formats/keras/numbered.h"

#include "base/interrupt.h"
#include "formats/keras/objects.h"
#include "model/words.h"

struct namer {
    int keras_major;
    struct arena *arena;
    struct name_budget names;
    const char *path;
};

bool has_numbered_weights(const struct hdf5_outline *outline)
{
    for (size_t i = 0; i < outline->group_count; i++)
        if (span_is(span_after_last(outline->groups[i], '/'), "vars"))
            return true;
    return false;
}

/* MOST_OWN_WEIGHTS, which no built-in layer reaches, for any but a single digit. */
static size_t number_of(const struct tensor *tensor)
{
    struct span leaf = span_after_last(tensor->key, '/');
    return leaf.size == 1 && *leaf.data >= '0' && *leaf.data <= '9' ? (size_t)(*leaf.data - '0')
                                                                    : MOST_OWN_WEIGHTS;
}

static void add_weight(struct own_weights *weights, const struct tensor *tensor)
{
    size_t number = number_of(tensor);
    if (number < MOST_OWN_WEIGHTS)
        weights->tensors[number] = tensor;
    weights->count = MIN(MAX(weights->count, number + 1), MOST_OWN_WEIGHTS);
}

static bool is_scalar(const struct tensor *tensor, bool is_float)
{
    return tensor && tensor->shape.rank == 0 &&
           (tensor_dtype(tensor)->kind == KIND_FLOAT) == is_float;
}

/* A subclassed model may keep optimizers and metrics under any attribute. An optimizer starts with
 * its count of steps, and a mean is two scalars. */
static enum role role_of(const struct keras_object *object)
{
    const struct tensor *const *weights = object->weights.tensors;
    struct span attribute = object->list.size ? span_before(object->list, '/') : object->leaf;
    if (object->parent->role != ROLE_WEIGHT || object->layer)
        return object->parent->role;
    if (span_is(attribute, "optimizer") ||
        (is_scalar(weights[0], false) &&
         (span_contains(attribute, "opt") || word_is(object->stored_name, WORD_OPTIMIZER_OBJECT))))
        return ROLE_OPTIMIZER;
    bool is_mean =
        object->weights.count == 2 && is_scalar(weights[0], true) && is_scalar(weights[1], true);
    if (span_ends_with(attribute, "metrics") ||
        (is_mean && (span_contains(attribute, "tracker") || span_contains(attribute, "metric") ||
                     span_contains(attribute, "loss") || span_contains(attribute, "acc"))))
        return ROLE_OTHER;
    return ROLE_WEIGHT;
}

static const struct sublayer *as_sublayer(const struct keras_object *object)
{
    const struct layer_class *owner = object->parent->class;
    return owner && !object->list.size ? class_sublayer(owner, object->leaf) : NULL;
}

/* An attribute's name says nothing of the class, unless a built-in layer chose it. */
static void find_class(struct keras_object *object)
{
    const struct sublayer *sublayer = as_sublayer(object);
    if (object->layer) {
        object->class = object->layer->is_built_in ? class_named(object->layer->snake_class) : NULL;
        object->weights.settings = object->layer->settings;
    } else if (sublayer && sublayer->class_name) {
        object->class = class_named(span_of(sublayer->class_name));
        object->weights.settings = object->parent->weights.settings;
    } else if (object->list.size) {
        object->class = class_named(span_without_counter(object->leaf));
    } else {
        object->class = class_of_part(object->leaf, object->stored_name);
    }
}

/* The name that Keras gives it, or else its place in the file. */
static struct span own_name(const struct namer *namer, const struct keras_object *object,
                            struct error *error)
{
    const struct sublayer *sublayer = as_sublayer(object);
    const struct keras_layer *layer = object->layer;
    if (object->stored_name.size)
        return object->stored_name;
    if (!layer)
        return sublayer && sublayer->class_name
                   ? span_of(sublayer->name)
                   : join_names(object->list, object->leaf, namer->arena, error);
    if (!sublayer || !sublayer->name || span_starts_with(layer->name, sublayer->name) ||
        (namer->keras_major != 2 && layer == layer->parent->backward))
        return layer->name;
    const char *name = arena_printf(namer->arena, error, "%s%.*s", sublayer->name,
                                    (int)layer->name.size, layer->name.data);
    return name ? span_of(name) : (struct span){0};
}

static bool name_object(struct namer *namer, struct keras_object *object, struct error *error)
{
    object->role = role_of(object);
    find_class(object);
    if (object->class)
        name_own_weights(object->class, &object->weights, object->weight_names);
    const struct sublayer *sublayer = as_sublayer(object);
    struct span name = own_name(namer, object, error);
    if (sublayer && sublayer->is_unnamed_in_keras2 && namer->keras_major == 2)
        object->name = object->parent->name;
    else if (name.data)
        object->name = join_names(object->parent->name, name, namer->arena, error);
    return object->name.data && keep_going(error) &&
           name_budget_spend(&namer->names, object->name, namer->path, error);
}

static bool label_weight(const struct keras_object *object, const struct tensor *tensor,
                         struct tensor_label *label, struct arena *arena, struct error *error)
{
    label->role = object->role;
    if (object->role != ROLE_WEIGHT || !object->parent)
        return true;
    size_t number = number_of(tensor);
    const char *name = number < MOST_OWN_WEIGHTS ? object->weight_names[number] : NULL;
    if (name && strcmp(name, WRAPPED_KERNEL) == 0)
        label->role = ROLE_COPY;
    label->name = join_names(object->name, name ? span_of(name) : span_after_last(tensor->key, '/'),
                             arena, error);
    return label->name.data;
}

bool label_numbered_weights(const struct hdf5_outline *outline, const struct keras_config *config,
                            int keras_major, const struct tensor_set *set,
                            struct tensor_label *labels, struct arena *arena, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    AUTO(buffer_free) struct buffer path = {0};
    struct keras_objects objects;
    struct keras_object **owners = ARENA_NEW(&scratch, struct keras_object *, set->count, error);
    if (!owners || !objects_find(&objects, outline, config, &scratch, error))
        return false;
    for (size_t i = 0; i < set->count; i++)
        if ((owners[i] = object_of_group(&objects, span_parent(set->tensors[i].key), &path)))
            add_weight(&owners[i]->weights, &set->tensors[i]);
    if (!buffer_ok(&path, error))
        return false;

    struct namer namer = {keras_major, arena, .path = set->path};
    for (struct keras_object *object = objects.items + 1; object < objects.items + objects.count;
         object++) {
        object->weights.may_be_more = set->incomplete;
        /* Only Keras 3 stores names. */
        object->weights.keras_major = object->stored_name.size ? 3 : keras_major;
        if (!name_object(&namer, object, error))
            return false;
    }
    for (size_t i = 0; i < set->count; i++)
        if (owners[i] && !label_weight(owners[i], &set->tensors[i], &labels[i], arena, error))
            return false;
    return true;
}
