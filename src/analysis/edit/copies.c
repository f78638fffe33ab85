#include "analysis/edit/copies.h"

#include "base/escape.h"
#include "model/names/likeness.h"

static bool is_copy(const struct model_edit *edit, const struct likeness *likeness)
{
    return edit->labels[tensor_number(likeness->tensor)].role == ROLE_COPY;
}

/* Tensors that are all alike. With several originals there is no telling whose a copy is. */
static bool follow_in_group(struct model_edit *edit, const struct likeness *group, size_t count,
                            struct error *error)
{
    const struct tensor_edit *original = NULL;
    const struct tensor_edit *replaced = NULL;
    size_t originals = 0;
    for (const struct likeness *member = group; member < group + count; member++) {
        const struct tensor_edit *entry = &edit->tensors[tensor_number(member->tensor)];
        if (is_copy(edit, member))
            continue;
        originals++;
        original = original && original->values ? original : entry;
        replaced = entry->is_replaced ? entry : replaced;
    }
    if (replaced && originals > 1 && originals < count)
        return fail(error, ERROR_AMBIGUOUS,
                    "%s has a copy that cannot be told from those of other variables with its name "
                    "and values; add --weights to leave the copies out",
                    show(replaced->path).text);
    for (const struct likeness *member = group; member < group + count; member++) {
        struct tensor_edit *entry = &edit->tensors[tensor_number(member->tensor)];
        if (!is_copy(edit, member))
            continue;
        *entry =
            original ? *original : (struct tensor_edit){.path = member->name, .name = member->name};
        if (!original || original->values == original->original)
            entry->values = member->tensor;
        entry->original = member->tensor;
        entry->role = ROLE_COPY;
    }
    return true;
}

bool copies_follow(struct model_edit *edit, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    size_t count = edit->set->count;
    bool has_copies = false;
    for (size_t i = 0; i < count; i++)
        has_copies |= edit->labels[i].role == ROLE_COPY;
    if (!has_copies)
        return true;

    struct likeness *all = ARENA_NEW(&scratch, struct likeness, count, error);
    if (!all)
        return false;
    for (size_t i = 0; i < count; i++)
        all[i] = likeness_of(&edit->set->tensors[i], edit->labels);
    sort_items(all, count, sizeof *all, likeness_order);
    for (size_t first = 0, past = 0; first < count; first = past) {
        while (past < count && likeness_order(&all[past], &all[first]) == 0)
            past++;
        if (!follow_in_group(edit, all + first, past - first, error))
            return false;
    }
    return true;
}
