#include "model/names/labels.h"

#include "tensor/tensor_list.h"

struct labelling {
    struct tensor_label *labels;
    const struct fault *fault;
};

/* Names are held to the limits of keys. One beyond them counts as missing. */
static void drop_excessive_names(const struct tensor_set *set, struct tensor_label *labels)
{
    struct name_budget budget = {0};
    struct error ignored;
    for (size_t i = 0; i < set->count; i++)
        if (labels[i].name.data != set->tensors[i].key.data &&
            !name_budget_spend(&budget, labels[i].name, set->path, &ignored))
            labels[i].name = SPAN("");
}

static struct labelling *read_labels(const struct model *model, struct arena *arena,
                                     struct error *error)
{
    const struct format *format = model->location.format;
    const struct tensor_set *set = model_tensors(model, error);
    struct labelling *result = set ? ARENA_NEW(arena, struct labelling, 1, error) : NULL;
    if (!result || !(result->labels = ARENA_NEW(arena, struct tensor_label, set->count, error)))
        return NULL;
    for (size_t i = 0; i < set->count; i++)
        result->labels[i] = (struct tensor_label){set->tensors[i].key, ROLE_WEIGHT};
    if (format->label && !model->is_unreadable &&
        !format->label(model, set, result->labels, arena, error)) {
        error_prefix(error, "the names of the tensors cannot be read, so only their keys serve: ");
        struct fault *fault =
            error_is_in_files(error) ? ARENA_NEW(arena, struct fault, 1, error) : NULL;
        if (!fault)
            return NULL;
        fault->code = error->code;
        if (!(fault->message = arena_copy(arena, span_of(error->message), error)))
            return NULL;
        result->fault = fault;
    }
    drop_excessive_names(set, result->labels);
    return result;
}

/* Tables keep the sizes that they were measured with, so their labels must never change. */
static void *build_labels(const void *model, struct arena *arena, struct error *error)
{
    return read_labels(model, arena, error);
}

static struct tensor_label *sound_labels(const struct labelling *result, struct error *error)
{
    return result && (!result->fault || fail_with(error, result->fault)) ? result->labels : NULL;
}

static void *build_healed_labels(const void *model, struct arena *arena, struct error *error)
{
    return sound_labels(read_labels(model, arena, error), error);
}

const struct tensor_label *model_labels(const struct model *model, struct error *error)
{
    const struct labelling *first = memo_get(model->memo, build_labels, model, error);
    const struct tensor_label *labels = sound_labels(first, error);
    return labels || !first || !error_may_heal(error)
               ? labels
               : memo_get(model->memo, build_healed_labels, model, error);
}

const struct tensor_label *model_labels_for_display(const struct model *model, struct error *error)
{
    const struct labelling *result = memo_get(model->memo, build_labels, model, error);
    return result ? result->labels : NULL;
}

static struct named_item supply_item(const void *items, size_t n)
{
    return ((const struct named_item *)items)[n];
}

static int item_order(const void *a, const void *b)
{
    const struct named_item *first = a;
    const struct named_item *second = b;
    int order = span_compare(first->name, second->name);
    return order ? order : ORDER(first->item, second->item);
}

static bool names_are_keys(const struct tensor_set *set, const struct tensor_label *labels)
{
    for (size_t i = 0; i < set->count; i++)
        if (labels[i].role == ROLE_COPY || !labels[i].name.size ||
            !span_equal(labels[i].name, set->tensors[i].key) ||
            (i && span_equal(labels[i].name, labels[i - 1].name)))
            return false;
    return true;
}

static void *build_by_name(const void *subject, struct arena *arena, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    const struct tensor_label *labels = model_labels(subject, error);
    const struct tensor_set *set = labels ? model_tensors(subject, error) : NULL;
    if (set && names_are_keys(set, labels))
        return (void *)tensor_index(set, error);
    const struct tensor_paths *paths = set ? tensor_paths(set, error) : NULL;
    struct named_item *items =
        paths ? ARENA_NEW(&scratch, struct named_item, set->count, error) : NULL;
    if (!items)
        return NULL;
    size_t count = 0;
    for (uint32_t i = 0; i < set->count; i++)
        if (labels[i].role != ROLE_COPY)
            items[count++] = (struct named_item){labels[i].name, NAME_PATH, .item = i};
    sort_items(items, count, sizeof *items, item_order);

    for (size_t first = 0, past = 0; first < count; first = past) {
        while (past < count && span_equal(items[past].name, items[first].name))
            past++;
        if (past - first == 1 && items[first].name.size)
            continue;
        for (size_t i = first; i < past; i++)
            items[i] = (struct named_item){path_of_tensor(paths, &set->tensors[items[i].item]),
                                           NAME_VERBATIM, .item = items[i].item};
    }
    sort_items(items, count, sizeof *items, item_order);
    struct name_source source = {supply_item, items, count, .rules = tensor_name_rules,
                                 .noise = set->noise};
    return name_index_build(&source, arena, error);
}

const struct name_index *by_name_index(const struct model *model, struct error *error)
{
    return memo_get(model->memo, build_by_name, model, error);
}

static void *build_by_name_paths(const void *model, struct arena *arena, struct error *error)
{
    const struct name_index *index = by_name_index(model, error);
    const struct tensor_set *set = index ? model_tensors(model, error) : NULL;
    if (set && index == tensor_index(set, error))
        return (void *)tensor_paths(set, error);
    return set ? tensor_paths_from(set, index, arena, error) : NULL;
}

const struct tensor_paths *by_name_paths(const struct model *model, struct error *error)
{
    return memo_get(model->memo, build_by_name_paths, model, error);
}

const struct name_index *shown_index(const struct model *model, struct error *error)
{
    if (model->options.by_name)
        return by_name_index(model, error);
    const struct tensor_set *set = model_tensors(model, error);
    return set ? tensor_index(set, error) : NULL;
}

const struct tensor_paths *shown_paths(const struct model *model, struct error *error)
{
    if (model->options.by_name)
        return by_name_paths(model, error);
    const struct tensor_set *set = model_tensors(model, error);
    return set ? tensor_paths(set, error) : NULL;
}

const char *role_name(enum role role)
{
    return (const char *[]){"weight", "optimizer", "copy", "other"}[role];
}
