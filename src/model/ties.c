#include "model/ties.h"

#include "model/names/labels.h"

/* A graph's converter stores equal constants once, which ties nothing. */
struct region shareable_place(const struct model *model, const struct tensor *tensor)
{
    return model->tensors_include_operands ? (struct region){0} : tensor_place(tensor);
}

struct sharer {
    struct region place;
    const struct tensor *tensor;
    enum role role;
};

/* Computed tensors are one array if all that they are made from is. */
static int compare_arrays(const struct sharer *a, const struct sharer *b)
{
    struct ingredients of_a = tensor_ingredients(a->tensor);
    struct ingredients of_b = tensor_ingredients(b->tensor);
    int orders[] = {ORDER((uintptr_t)a->place.source, (uintptr_t)b->place.source),
                    ORDER(a->place.offset, b->place.offset), ORDER(a->place.size, b->place.size),
                    ORDER((uintptr_t)a->tensor->storage, (uintptr_t)b->tensor->storage),
                    ORDER(of_a.count, of_b.count)};
    for (size_t i = 0; i < COUNT_OF(orders); i++)
        if (orders[i])
            return orders[i];
    int order = tensor_type_compare(a->tensor, b->tensor);
    for (size_t i = 0; !order && i < of_a.count; i++) {
        struct sharer first = {.place = tensor_place(of_a.items[i]), .tensor = of_a.items[i]};
        struct sharer second = {.place = tensor_place(of_b.items[i]), .tensor = of_b.items[i]};
        order = first.place.size || second.place.size ? compare_arrays(&first, &second)
                                                      : ORDER(first.tensor, second.tensor);
    }
    return order;
}

bool are_tied(const struct model *model, const struct tensor *a, const struct tensor *b)
{
    const struct tensor *const *declared = model->config ? model->config->tied : NULL;
    if (declared && (declared[0] == a || declared[1] == a) &&
        (declared[0] == b || declared[1] == b))
        return true;
    struct sharer first = {.place = shareable_place(model, a), .tensor = a};
    struct sharer second = {.place = shareable_place(model, b), .tensor = b};
    return first.place.size && compare_arrays(&first, &second) == 0;
}

/* Of those that are tied, a weight comes first. */
static int sharer_order(const void *a, const void *b)
{
    const struct sharer *first = a;
    const struct sharer *second = b;
    int order = compare_arrays(first, second);
    if (!order)
        order = ORDER(first->role, second->role);
    return order ? order : ORDER(first->tensor, second->tensor);
}

static void *find_ties(const void *subject, struct arena *arena, struct error *error)
{
    const struct model *model = subject;
    AUTO(arena_free) struct arena scratch = {0};
    const struct tensor_label *labels = model_labels_for_display(model, error);
    const struct tensor_set *set = labels ? model_tensors(model, error) : NULL;
    if (!set)
        return NULL;
    const struct tensor **ties = ARENA_NEW(arena, const struct tensor *, set->count, error);
    struct sharer *sharers = ARENA_NEW(&scratch, struct sharer, set->count, error);
    if (!ties || !sharers)
        return NULL;
    size_t count = 0;
    for (size_t i = 0; i < set->count; i++) {
        struct sharer sharer = {.tensor = &set->tensors[i], .role = labels[i].role};
        sharer.place = shareable_place(model, sharer.tensor);
        if (sharer.place.source && sharer.place.size && sharer.role != ROLE_COPY)
            sharers[count++] = sharer;
    }
    sort_items(sharers, count, sizeof *sharers, sharer_order);
    for (size_t first = 0, i = 1; i < count; i++) {
        if (compare_arrays(&sharers[first], &sharers[i]) == 0)
            ties[tensor_number(sharers[i].tensor)] = sharers[first].tensor;
        else
            first = i;
    }
    return ties;
}

const struct tensor *const *model_ties(const struct model *model, struct error *error)
{
    return memo_get(model->memo, find_ties, model, error);
}
