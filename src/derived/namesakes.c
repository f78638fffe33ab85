#include "derived/namesakes.h"

#include "analysis/diff/pairing.h"
#include "base/escape.h"
#include "model/names/likeness.h"

/* The tensors of one of the two models. */
struct labelled {
    const struct tensor_set *set;
    const struct tensor_label *labels;
    const struct tensor_paths *paths;
};

static bool label(struct labelled *side, const struct model *model, struct error *error)
{
    side->labels = model_labels(model, error);
    side->set = side->labels ? model_tensors(model, error) : NULL;
    side->paths = side->set ? by_name_paths(model, error) : NULL;
    return side->paths;
}

static struct namesakes alone(const struct labelled *side, const struct tensor *tensor)
{
    enum role role = side->labels[tensor_number(tensor)].role;
    struct span path = role == ROLE_COPY ? tensor->key : path_of_tensor(side->paths, tensor);
    return (struct namesakes){.path = path, .role = role};
}

static void pair_by_key(struct buffer *list, const struct labelled *own,
                        const struct labelled *other)
{
    for (size_t i = 0; i < own->set->count; i++) {
        struct namesakes pair = alone(own, &own->set->tensors[i]);
        pair.own = &own->set->tensors[i];
        pair.other = tensor_find(other->set, pair.own->key);
        BUFFER_PUSH(list, pair);
    }
    for (size_t i = 0; i < other->set->count; i++) {
        struct namesakes pair = alone(other, &other->set->tensors[i]);
        pair.other = &other->set->tensors[i];
        if (!tensor_find(own->set, pair.other->key))
            BUFFER_PUSH(list, pair);
    }
}

/* The inner weights have no keys, and so go into both lists. */
static void pair_by_name(struct buffer *by_name, struct buffer *by_key,
                         const struct pairing *pairing, const struct labelled *own,
                         const struct labelled *other)
{
    for (const struct pair *found = pairing->pairs; found < pairing->pairs + pairing->count;
         found++) {
        const struct labelled *side = found->a.tensor ? own : other;
        const struct tensor *tensor = found->a.tensor ? found->a.tensor : found->b.tensor;
        struct namesakes pair = {
            .own = found->a.tensor, .other = found->b.tensor, .path = pair_path(found)};
        if (tensor->set == side->set)
            pair.role = side->labels[tensor_number(tensor)].role;
        else
            BUFFER_PUSH(by_key, pair);
        BUFFER_PUSH(by_name, pair);
    }
}

struct paired_original {
    struct likeness likeness;
    const struct tensor *other;
};

/* A copy has no name of its own, and gets the namesake of its original. */
static void pair_copies(struct buffer *list, const struct labelled *own)
{
    AUTO(buffer_free) struct buffer originals = {0};
    for (size_t i = 0; i < BUFFER_COUNT(list, struct namesakes); i++) {
        struct namesakes pair = BUFFER_ITEMS(list, struct namesakes)[i];
        if (!pair.own || pair.own->set != own->set)
            continue;
        struct paired_original original = {.likeness = likeness_of(pair.own, own->labels),
                                           .other = pair.other};
        BUFFER_PUSH(&originals, original);
    }
    size_t count = BUFFER_COUNT(&originals, struct paired_original);
    sort_items(originals.data, count, sizeof(struct paired_original), likeness_order);
    for (size_t i = 0; count && i < own->set->count; i++) {
        if (own->labels[i].role != ROLE_COPY)
            continue;
        struct namesakes pair = alone(own, &own->set->tensors[i]);
        pair.own = &own->set->tensors[i];
        struct likeness wanted = likeness_of(pair.own, own->labels);
        const struct paired_original *original =
            bsearch(&wanted, originals.data, count, sizeof *original, likeness_order);
        pair.other = original ? original->other : NULL;
        BUFFER_PUSH(list, pair);
    }
    list->failed |= originals.failed;
}

static size_t count_fitting_weights(const struct buffer *list)
{
    size_t count = 0;
    for (size_t i = 0; i < BUFFER_COUNT(list, struct namesakes); i++) {
        struct namesakes pair = BUFFER_ITEMS(list, struct namesakes)[i];
        count += pair.role == ROLE_WEIGHT && pair.own && pair.other &&
                 shape_equal(pair.own->shape, pair.other->shape);
    }
    return count;
}

bool find_namesakes_of(struct namesake_list *list, const struct model *own,
                       const struct model *other, struct arena *arena, struct error *error)
{
    AUTO(buffer_free) struct buffer by_key = {0};
    AUTO(buffer_free) struct buffer by_name = {0};
    struct labelled own_side;
    struct labelled other_side;
    struct pairing pairing;
    if (!label(&own_side, own, error) || !label(&other_side, other, error) ||
        !pair_tensors(&pairing, own, other, MATCH_NAME, false, arena, error))
        return false;
    pair_by_key(&by_key, &own_side, &other_side);
    pair_by_name(&by_name, &by_key, &pairing, &own_side, &other_side);
    pair_copies(&by_name, &own_side);
    if (!buffer_ok(&by_key, error) || !buffer_ok(&by_name, error))
        return false;
    bool keys_pair_more = count_fitting_weights(&by_key) > count_fitting_weights(&by_name);
    struct buffer *chosen = keys_pair_more ? &by_key : &by_name;
    list->count = BUFFER_COUNT(chosen, struct namesakes);
    list->items = arena_adopt(arena, chosen, error);
    return list->items;
}

static enum dtype_kind kind_of_values(const struct tensor *tensor)
{
    return tensor_is_quantized(tensor) ? KIND_FLOAT : tensor_dtype(tensor)->kind;
}

bool require_fit(const struct namesakes *pair, struct error *error)
{
    const struct tensor *own = pair->own;
    const struct tensor *other = pair->other;
    if (own->fault || other->fault ||
        (shape_equal(own->shape, other->shape) && kind_of_values(own) == kind_of_values(other)))
        return true;
    AUTO(buffer_free) struct buffer own_type = {0};
    AUTO(buffer_free) struct buffer other_type = {0};
    typed_shape_print(&own_type, own->dtype, own->shape);
    typed_shape_print(&other_type, other->dtype, other->shape);
    return fail(error, ERROR_WRONG_KIND,
                "tensor %s is %s in %s, but %s in %s; compare the two with smtool diff --shapes",
                show(pair->path).text, buffer_text(&own_type), tensor_file(own),
                buffer_text(&other_type), tensor_file(other));
}
