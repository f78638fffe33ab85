#include "analysis/edit/ties.h"

#include "base/escape.h"
#include "model/ties.h"

/* Views that skip elements may interleave, and share none. */
static bool share_elements(const struct model_edit *edit, const struct tensor_edit *a,
                           const struct tensor_edit *b)
{
    struct region x = shareable_place(edit->model, a->original);
    struct region y = shareable_place(edit->model, b->original);
    if (!x.size || !y.size || x.source != y.source)
        return false;
    bool x_is_dense = x.size <= a->original->elements * a->original->element_size;
    bool y_is_dense = y.size <= b->original->elements * b->original->element_size;
    return x.offset == y.offset || (x_is_dense && range_fits(y.offset - x.offset, 1, x.size)) ||
           (y_is_dense && range_fits(x.offset - y.offset, 1, y.size));
}

static bool check_others(const struct model_edit *edit, const struct tensor_edit *replaced,
                         struct error *error)
{
    for (size_t i = 0; i < edit->count; i++) {
        const struct tensor_edit *other = &edit->tensors[i];
        if (other->values && !other->is_replaced && share_elements(edit, replaced, other))
            return fail(error, ERROR_AMBIGUOUS,
                        "%s shares its elements with %s, which would undo the change when it is "
                        "loaded; --set or --drop that one too",
                        show(replaced->path).text, show(other->path).text);
    }
    return true;
}

bool ties_check(const struct model_edit *edit, struct error *error)
{
    for (size_t i = 0; i < edit->count; i++) {
        const struct tensor_edit *entry = &edit->tensors[i];
        if (entry->values && entry->is_replaced && !check_others(edit, entry, error))
            return false;
    }
    return true;
}
