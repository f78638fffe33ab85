#include "analysis/diff/fit.h"

#include "model/names/natural.h"
#include "model/weights.h"

struct slot {
    struct span name; /* after any renaming */
    struct tensor_path entry;
    enum role role;
};

/* All tensors, since what is a weight on one side may have another role on the other. */
struct slots {
    struct slot *items; /* by name */
    size_t count;
    struct sorted_names weights;
};

static bool list_slots(struct slots *slots, const struct model *model, struct arena *arena,
                       struct error *error)
{
    const struct tensor_paths *weights = model_weights(model, error);
    const struct tensor_label *labels = weights ? model_labels(model, error) : NULL;
    const struct tensor_paths *named = labels ? by_name_paths(model, error) : NULL;
    if (!named)
        return false;
    *slots = (struct slots){
        .items = ARENA_NEW(arena, struct slot, weights->count + named->count, error),
        .weights = {
            .items = weights->sorted, .count = weights->count, .item_size = sizeof *named->sorted}};
    if (!slots->items)
        return false;
    for (size_t i = 0; i < weights->count; i++) {
        struct tensor_path entry = weights->sorted[i];
        if (entry.tensor->shape.rank == RANK_UNKNOWN)
            return fail_with(error, entry.tensor->fault);
        slots->items[slots->count++] =
            (struct slot){.name = entry.path, .entry = entry, .role = ROLE_WEIGHT};
    }
    for (size_t i = 0; i < named->count; i++) {
        struct slot slot = {.name = named->sorted[i].path, .entry = named->sorted[i]};
        slot.role = labels[tensor_number(slot.entry.tensor)].role;
        if (slot.role != ROLE_WEIGHT)
            slots->items[slots->count++] = slot;
    }
    sort_items(slots->items, slots->count, sizeof *slots->items, span_order);
    return true;
}

static bool has_name(const struct slots *slots, struct span name)
{
    return span_search(name, slots->items, slots->count, sizeof *slots->items);
}

static size_t count_role(const struct slots *slots, enum role role, struct span scope)
{
    size_t count = 0;
    for (size_t i = 0; i < slots->count; i++)
        count += slots->items[i].role == role && lies_in_scope(slots->items[i].name, scope);
    return count;
}

static bool sheds_optimizer(const struct slots *a, const struct slots *b, struct span prefix)
{
    return count_role(a, ROLE_WEIGHT, prefix) == a->weights.count &&
           count_role(a, ROLE_OPTIMIZER, prefix) < count_role(a, ROLE_OPTIMIZER, SPAN("")) &&
           !count_role(b, ROLE_OPTIMIZER, SPAN(""));
}

/* The name up to the end of its first part past the prefix. */
static struct span first_scope(struct span name, size_t prefix_size)
{
    size_t size = prefix_size;
    while (size < name.size && !ends_scope(name.data[size]))
        size++;
    return span_head(name, size + 1);
}

static bool exchange_prefix(struct span *name, struct scopes prefixes, struct arena *arena,
                            struct error *error)
{
    struct span rest = span_from(*name, prefixes.a.size);
    const char *text = arena_printf(arena, error, "%.*s%.*s", (int)prefixes.b.size, prefixes.b.data,
                                    (int)rest.size, rest.data);
    if (text)
        *name = span_of(text);
    return text;
}

/* The slots are those of one scope. It keeps its names if more of those are B's than of the new. */
static bool rename_scope(struct fit *fit, struct slot *slots, size_t count, const struct slots *b,
                         struct buffer *kept, struct arena *arena, struct error *error)
{
    struct kept_scope scope = {.name = first_scope(slots->name, fit->prefixes.a.size)};
    size_t before = 0;
    size_t after = 0;
    for (struct slot *slot = slots; slot < slots + count; slot++) {
        before += slot->role == ROLE_WEIGHT && has_name(b, slot->name);
        if (!exchange_prefix(&slot->name, fit->prefixes, arena, error))
            return false;
        after += slot->role == ROLE_WEIGHT && has_name(b, slot->name);
    }
    if (after >= before) {
        fit->renamed += after;
        return true;
    }
    for (struct slot *slot = slots; slot < slots + count; slot++)
        slot->name = slot->entry.path;
    scope.with_prefix = scope.name;
    if (!exchange_prefix(&scope.with_prefix, fit->prefixes, arena, error))
        return false;
    BUFFER_PUSH(kept, scope);
    return true;
}

static bool rename_slots(struct fit *fit, struct slots *a, const struct slots *b,
                         struct arena *arena, struct error *error)
{
    AUTO(buffer_free) struct buffer kept = {0};
    size_t prefix_size = fit->prefixes.a.size;
    for (size_t first = 0, past = 0; first < a->count; first = past) {
        struct span scope = first_scope(a->items[first].name, prefix_size);
        while (past < a->count && span_equal(first_scope(a->items[past].name, prefix_size), scope))
            past++;
        if (lies_in_scope(scope, fit->prefixes.a) &&
            !rename_scope(fit, a->items + first, past - first, b, &kept, arena, error))
            return false;
    }
    sort_items(a->items, a->count, sizeof *a->items, span_order);
    fit->kept_count = BUFFER_COUNT(&kept, struct kept_scope);
    fit->kept = arena_adopt(arena, &kept, error);
    return fit->kept;
}

/* Either may be NULL. */
static void judge(struct fit *fit, const struct slot *a, const struct slot *b,
                  struct buffer *misfits)
{
    struct pair pair = {.change = CHANGE_SHAPE};
    if ((!a || a->role != ROLE_WEIGHT) && (!b || b->role != ROLE_WEIGHT))
        return;
    if (a && b && shape_equal(a->entry.tensor->shape, b->entry.tensor->shape)) {
        fit->fitting++;
        return;
    }
    if (a)
        pair.a =
            (struct tensor_path){.path = b ? a->name : a->entry.path, .tensor = a->entry.tensor};
    if (b)
        pair.b = b->entry;
    if (!a || !b)
        pair.change = a ? CHANGE_REMOVED : CHANGE_ADDED;
    BUFFER_PUSH(misfits, pair);
}

static int next_order(const struct slots *a, size_t i, const struct slots *b, size_t j)
{
    if (i == a->count || j == b->count)
        return i == a->count ? 1 : -1;
    return span_compare(a->items[i].name, b->items[j].name);
}

bool find_fit(struct fit *fit, const struct model *a_model, const struct model *b_model,
              struct arena *arena, struct error *error)
{
    AUTO(buffer_free) struct buffer misfits = {0};
    struct slots a;
    struct slots b;
    if (!list_slots(&a, a_model, arena, error) || !list_slots(&b, b_model, arena, error))
        return false;
    *fit = (struct fit){.prefixes = scopes_of_most(a.weights, b.weights)};
    fit->sheds_optimizer = sheds_optimizer(&a, &b, fit->prefixes.a);
    if (fit_needs_renaming(fit) && !rename_slots(fit, &a, &b, arena, error))
        return false;
    for (size_t i = 0, j = 0; i < a.count || j < b.count;) {
        int order = next_order(&a, i, &b, j);
        judge(fit, order <= 0 ? &a.items[i] : NULL, order >= 0 ? &b.items[j] : NULL, &misfits);
        i += order <= 0;
        j += order >= 0;
    }
    fit->misfit_count = BUFFER_COUNT(&misfits, struct pair);
    fit->misfits = arena_adopt(arena, &misfits, error);
    return fit->misfits;
}
