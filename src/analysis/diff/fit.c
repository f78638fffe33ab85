#include "analysis/diff/fit.h"

#include "model/inner_weights.h"
#include "model/names/natural.h"
#include "model/whole.h"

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

/* A graph's operands, and what only records names, are loaded into nothing. */
static bool is_loaded(const struct model *model, const struct tensor_label *label)
{
    if (label->role == ROLE_OTHER)
        return !label->holds_names && !model_holds_constants(model);
    return label->role != ROLE_COPY;
}

static bool list_weights(struct slots *slots, struct arena *arena, struct error *error)
{
    struct span *names = ARENA_NEW(arena, struct span, slots->count, error);
    slots->weights = (struct sorted_names){.items = names, .item_size = sizeof *names};
    for (size_t i = 0; names && i < slots->count; i++) {
        const struct tensor *tensor = slots->items[i].entry.tensor;
        if (slots->items[i].role != ROLE_WEIGHT)
            continue;
        if (tensor->shape.rank == RANK_UNKNOWN && tensor->fault)
            return fail_with(error, tensor->fault);
        names[slots->weights.count++] = slots->items[i].name;
    }
    return names;
}

static bool list_slots(struct slots *slots, const struct model *model, enum load_rule loading,
                       struct arena *arena, struct error *error)
{
    if (!model_require_listed(model, error))
        return false;
    const struct tensor_label *labels = model_labels(model, error);
    const struct tensor_paths *inner = labels ? inner_weights(model, error) : NULL;
    if (!inner)
        return false;
    const struct tensor_paths *own = loading == LOADING_BY_NAME
                                         ? by_name_paths(model, error)
                                         : tensor_paths(&model->tensors, error);
    slots->items = own ? ARENA_NEW(arena, struct slot, own->count + inner->count, error) : NULL;
    if (!slots->items)
        return false;
    slots->count = 0;
    for (size_t i = 0; i < own->count; i++) {
        struct tensor_path entry = own->sorted[i];
        const struct tensor_label *label = &labels[tensor_number(entry.tensor)];
        if (is_loaded(model, label))
            slots->items[slots->count++] =
                (struct slot){.name = entry.path, .entry = entry, .role = label->role};
    }
    for (size_t i = 0; i < inner->count; i++)
        slots->items[slots->count++] = (struct slot){
            .name = inner->sorted[i].path, .entry = inner->sorted[i], .role = ROLE_WEIGHT};
    sort_items(slots->items, slots->count, sizeof *slots->items, span_order);
    return list_weights(slots, arena, error);
}

static bool has_name(const struct slots *slots, struct span name)
{
    return span_search(name, slots->items, slots->count, sizeof *slots->items);
}

/* A trainer saves more beside the model. Weights beside a dotted prefix are part of the model. */
static size_t count_shed(const struct slots *a, const struct slots *b, struct span prefix)
{
    size_t count = 0;
    bool has_more_than_model = span_contains(prefix, "/");
    for (const struct slot *slot = a->items; slot < a->items + a->count; slot++) {
        if (span_has_prefix(slot->name, prefix))
            continue;
        if (has_name(b, slot->name))
            return 0;
        has_more_than_model |= slot->role != ROLE_WEIGHT;
        count++;
    }
    return has_more_than_model ? count : 0;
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
    size_t weights = 0;
    for (struct slot *slot = slots; slot < slots + count; slot++) {
        before += has_name(b, slot->name);
        if (!exchange_prefix(&slot->name, fit->prefixes, arena, error))
            return false;
        bool agrees = has_name(b, slot->name);
        after += agrees;
        weights += agrees && slot->role == ROLE_WEIGHT;
    }
    if (after >= before) {
        fit->renamed += weights;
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
        if (span_has_prefix(scope, fit->prefixes.a) &&
            !rename_scope(fit, a->items + first, past - first, b, &kept, arena, error))
            return false;
    }
    sort_items(a->items, a->count, sizeof *a->items, span_order);
    for (size_t i = 1; i < a->count; i++)
        if (span_equal(a->items[i - 1].name, a->items[i].name))
            fit->has_clash = true;
    fit->kept_count = BUFFER_COUNT(&kept, struct kept_scope);
    fit->kept = arena_adopt(arena, &kept, error);
    return fit->kept;
}

static bool has_role(const struct slot *slot, enum role role)
{
    return slot && slot->role == role;
}

/* Either may be NULL. An optimizer's state is loaded apart from the model. */
static void judge(struct fit *fit, const struct slot *a, const struct slot *b,
                  struct buffer *misfits)
{
    bool is_weight = has_role(a, ROLE_WEIGHT) || has_role(b, ROLE_WEIGHT);
    if (!is_weight && (has_role(a, ROLE_OPTIMIZER) || has_role(b, ROLE_OPTIMIZER)))
        return;
    if (a && b && shape_equal(a->entry.tensor->shape, b->entry.tensor->shape)) {
        fit->fitting += is_weight;
        return;
    }
    struct misfit misfit = {.pair = {.change = CHANGE_SHAPE}, .is_minor = !is_weight && !(a && b)};
    if (a && misfit.is_minor && fit->shed && !span_has_prefix(a->entry.path, fit->prefixes.a))
        return;
    if (a)
        misfit.pair.a =
            (struct tensor_path){.path = b ? a->name : a->entry.path, .tensor = a->entry.tensor};
    if (b)
        misfit.pair.b = b->entry;
    if (!a || !b)
        misfit.pair.change = a ? CHANGE_REMOVED : CHANGE_ADDED;
    fit->minor_count += misfit.is_minor;
    BUFFER_PUSH(misfits, misfit);
}

static enum load_rule loading_of(const struct model *model)
{
    const struct format *format = model->location.format;
    return format->loading && !model->is_unreadable ? format->loading(model) : LOADING_BY_NAME;
}

static int next_order(const struct slots *a, size_t i, const struct slots *b, size_t j)
{
    if (i == a->count || j == b->count)
        return i == a->count ? 1 : -1;
    return span_compare(a->items[i].name, b->items[j].name);
}

bool find_fit(struct fit *fit, const struct model *a_model, const struct model *b_model,
              bool always_by_name, struct arena *arena, struct error *error)
{
    AUTO(buffer_free) struct buffer misfits = {0};
    struct slots a;
    struct slots b;
    *fit = (struct fit){.loading = loading_of(a_model)};
    if (always_by_name || loading_of(b_model) != fit->loading)
        fit->loading = LOADING_BY_NAME;
    if (!list_slots(&a, a_model, fit->loading, arena, error) ||
        !list_slots(&b, b_model, fit->loading, arena, error))
        return false;
    fit->prefixes = scopes_of_most(a.weights, b.weights);
    fit->shed = count_shed(&a, &b, fit->prefixes.a);
    if (fit_needs_renaming(fit) && !rename_slots(fit, &a, &b, arena, error))
        return false;
    for (size_t i = 0, j = 0; i < a.count || j < b.count;) {
        int order = next_order(&a, i, &b, j);
        judge(fit, order <= 0 ? &a.items[i] : NULL, order >= 0 ? &b.items[j] : NULL, &misfits);
        i += order <= 0;
        j += order >= 0;
    }
    fit->misfit_count = BUFFER_COUNT(&misfits, struct misfit);
    fit->misfits = arena_adopt(arena, &misfits, error);
    return fit->misfits;
}
