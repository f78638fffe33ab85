#include "tool/diff.h"

#include "model/labels.h"

struct candidate {
    struct tensor_path entry;
    uint32_t crc;
    bool has_crc; /* only under --match content, and only if it could be read */
    bool is_paired;
};

struct side_list {
    struct candidate *items;
    size_t count;
};

static bool list_side(struct comparison *comparison, const struct model *model,
                      struct side_list *side, struct error *error)
{
    const struct invocation *invocation = comparison->invocation;
    const struct tensor_set *set = model_tensors(model, error);
    const struct tensor_label *labels =
        set && invocation->weights_only ? model_labels(model, error) : NULL;
    if (!set || (invocation->weights_only && !labels))
        return false;
    const struct tensor_paths *paths =
        invocation->matching == MATCH_NAME ? by_name_paths(model, error) : tensor_paths(set, error);
    if (!paths ||
        !(side->items = ARENA_NEW(&comparison->arena, struct candidate, paths->count, error)))
        return false;
    side->count = 0;
    for (size_t i = 0; i < paths->count; i++) {
        struct candidate candidate = {paths->sorted[i]};
        if (labels && labels[tensor_number(candidate.entry.tensor)].role != ROLE_WEIGHT)
            continue;
        if (invocation->matching == MATCH_CONTENT) {
            candidate.has_crc = tensor_crc32c(candidate.entry.tensor, &candidate.crc, error);
            if (!candidate.has_crc && !error_is_permanent(error))
                return false;
        }
        side->items[side->count++] = candidate;
    }
    return true;
}

/* Each of these orders makes one round of pairing: those that are equal in it belong together. */

static int by_path(const void *a, const void *b)
{
    return span_compare(((const struct candidate *)a)->entry.path,
                        ((const struct candidate *)b)->entry.path);
}

static int by_content(const void *a, const void *b)
{
    const struct candidate *x = a;
    const struct candidate *y = b;
    struct shape x_shape = x->entry.tensor->shape;
    struct shape y_shape = y->entry.tensor->shape;
    int order = x->crc != y->crc ? ORDER(x->crc, y->crc)
                                 : ORDER(x->entry.tensor->dtype, y->entry.tensor->dtype);
    if (!order)
        order = ORDER(x_shape.rank, y_shape.rank);
    for (int axis = 0; !order && axis < x_shape.rank; axis++)
        order = ORDER(x_shape.dims[axis], y_shape.dims[axis]);
    return order;
}

static int by_content_and_path(const void *a, const void *b)
{
    int order = by_content(a, b);
    return order ? order : by_path(a, b);
}

static void pair_equal(struct comparison *comparison, struct side_list a, struct side_list b,
                       int (*order_of)(const void *, const void *))
{
    bool needs_crc = order_of != by_path;
    for (size_t i = 0, j = 0; i < a.count && j < b.count;) {
        struct candidate *x = &a.items[i];
        struct candidate *y = &b.items[j];
        int order = order_of(x, y);
        if (x->is_paired || (needs_crc && !x->has_crc) || order < 0) {
            i++;
        } else if (y->is_paired || (needs_crc && !y->has_crc) || order > 0) {
            j++;
        } else {
            struct pair pair = {x->entry, y->entry, by_path(x, y) ? CHANGE_RENAMED : CHANGE_NONE};
            BUFFER_PUSH(&comparison->pairs, pair);
            x->is_paired = y->is_paired = true;
        }
    }
}

static void sort_sides(struct side_list a, struct side_list b,
                       int (*order_of)(const void *, const void *))
{
    sort_items(a.items, a.count, sizeof *a.items, order_of);
    sort_items(b.items, b.count, sizeof *b.items, order_of);
}

static int pair_order(const void *a, const void *b)
{
    int order = span_compare(pair_path(a), pair_path(b));
    return order ? order
                 : ORDER(!((const struct pair *)a)->a.tensor, !((const struct pair *)b)->a.tensor);
}

bool pair_tensors(struct comparison *comparison, struct error *error)
{
    struct side_list a;
    struct side_list b;
    if (!list_side(comparison, comparison->a, &a, error) ||
        !list_side(comparison, comparison->b, &b, error))
        return false;
    /* Many tensors are alike, such as biases of zeros. Those that stayed in place are paired first.
     */
    if (comparison->invocation->matching == MATCH_CONTENT) {
        sort_sides(a, b, by_content_and_path);
        pair_equal(comparison, a, b, by_content_and_path);
        pair_equal(comparison, a, b, by_content);
        sort_sides(a, b, by_path);
    }
    pair_equal(comparison, a, b, by_path);
    for (size_t i = 0; i < a.count; i++)
        if (!a.items[i].is_paired)
            buffer_add(&comparison->pairs, &(struct pair){.a = a.items[i].entry},
                       sizeof(struct pair));
    for (size_t i = 0; i < b.count; i++)
        if (!b.items[i].is_paired)
            buffer_add(&comparison->pairs, &(struct pair){.b = b.items[i].entry},
                       sizeof(struct pair));
    sort_items(comparison->pairs.data, BUFFER_COUNT(&comparison->pairs, struct pair),
               sizeof(struct pair), pair_order);
    return buffer_ok(&comparison->pairs, error);
}
