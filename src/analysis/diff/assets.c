#include "analysis/diff/assets.h"

static const struct source *open_asset(const struct model *model, const struct asset *asset,
                                       struct arena *arena, struct error *error)
{
    if (asset->fault)
        error_set(error, asset->fault->code, "%s", asset->fault->message);
    if (!asset->link)
        return asset->source;
    const struct source *source = store_open(model->location.store, asset->link, arena, error);
    if (!source && error_is_permanent(error)) {
        struct error cause = *error;
        error_set(error, cause.code,
                  "%s of %s is a link that cannot be compared: %s; put a copy in its place",
                  asset->name.data, model->location.path, cause.message);
    }
    return source;
}

/* Either asset may be NULL. */
static bool compare_asset(struct details *details, const struct model *a_model,
                          const struct asset *a, const struct model *b_model, const struct asset *b)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct error *error = details->error;
    struct span name = (a ? a : b)->name;
    const struct source *first = NULL;
    const struct source *second = NULL;
    bool differ = true;
    if (!span_is(span_before(name, '/'), ASSETS_FOLDER) || (a ? a : b)->is_incidental ||
        (a && b && a->link && b->link && strcmp(a->link, b->link) == 0))
        return true;
    if ((a && !(first = open_asset(a_model, a, &scratch, error))) ||
        (b && !(second = open_asset(b_model, b, &scratch, error))) ||
        (first && second && !sources_compare(first, second, &differ, error)))
        return false;
    if (differ) {
        const char *change = change_name(!a ? CHANGE_ADDED : !b ? CHANGE_REMOVED : CHANGE_VALUES);
        buffer_printf(&details->message, "was %s", change);
        details_add(details,
                    (struct detail){"asset", span_from(name, sizeof ASSETS_FOLDER), change});
    }
    return true;
}

bool compare_assets(struct details *details, const struct model *a, const struct model *b)
{
    for (size_t i = 0; i < a->assets.count; i++) {
        const struct asset *own = &a->assets.items[i];
        if (!compare_asset(details, a, own, b, asset_find(&b->assets, own->name)))
            return false;
    }
    for (size_t i = 0; i < b->assets.count; i++) {
        const struct asset *own = &b->assets.items[i];
        if (!asset_find(&a->assets, own->name) && !compare_asset(details, a, NULL, b, own))
            return false;
    }
    return true;
}
