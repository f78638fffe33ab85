#include "catalog/candidates.h"

#include "base/path.h"
#include "formats/registry.h"

void candidates_free(struct candidates *candidates)
{
    buffer_free(&candidates->names);
    buffer_free(&candidates->claimed);
}

static bool holds(struct span outer, struct span inner)
{
    return span_has_prefix(inner, outer) &&
           (inner.size == outer.size || inner.data[outer.size] == '/');
}

/* The folder that it is, or else the one that it lies in. */
static struct span folder_of(const struct location *model)
{
    return model->directory ? span_of(model->directory) : span_parent(span_of(model->path));
}

static void add(struct candidates *candidates, const char *path, struct span folder)
{
    list_for_message(&candidates->names, candidates->count, path);
    if (!candidates->count++) {
        candidates->first = path;
        candidates->folder = folder;
    }
    while (candidates->folder.size && !holds(candidates->folder, folder))
        candidates->folder = span_parent(candidates->folder);
}

/* A link to a model beside it, such as "latest", makes no second model. */
static bool is_same_model(const struct location *a, const struct location *b, bool *is_same,
                          struct error *error)
{
    struct model_version first;
    struct model_version second;
    if (!location_version(a, &first, error) || !location_version(b, &second, error))
        return false;
    *is_same = a->format == b->format && first.all == second.all;
    return true;
}

static bool add_model(struct candidates *candidates, const struct location *model,
                      struct error *error)
{
    bool is_repeat = false;
    bool has_one = candidates->count == 1 && candidates->model.format;
    if (has_one && !is_same_model(&candidates->model, model, &is_repeat, error))
        return false;
    if (!candidates->count)
        candidates->model = *model;
    if (!is_repeat)
        add(candidates, model->path, folder_of(model));
    return true;
}

bool candidates_have_claimed(const struct candidates *candidates, struct span folder)
{
    for (size_t i = 0; i < BUFFER_COUNT(&candidates->claimed, const char *); i++)
        if (holds(span_of(BUFFER_ITEMS(&candidates->claimed, const char *)[i]), folder))
            return true;
    return false;
}

bool candidates_claim(struct candidates *candidates, struct store *store, const char *directory,
                      struct arena *arena, struct error *error)
{
    struct claim claim;
    if (candidates_have_claimed(candidates, span_of(directory)))
        return true;
    if (!formats_claim(store, directory, false, &claim, arena, error))
        return false;
    if (!claim_is_made(&claim)) {
        const struct claim *kept = &candidates->unmet;
        if (!kept->location.notice || (claim.has_ruin && !kept->has_ruin))
            candidates->unmet = claim;
        return true;
    }
    BUFFER_PUSH(&candidates->claimed, directory);
    if (claim.stand_in)
        add(candidates, directory, span_of(directory));
    else if (!add_model(candidates, &claim.location, error))
        return false;
    return buffer_ok(&candidates->claimed, error);
}

static bool is_companion(const char *path)
{
    return formats_is_companion(span_of(path_name(path)));
}

bool candidates_gather(struct candidates *candidates, const struct discovery *discovery,
                       struct error *error)
{
    const struct discovered *found = BUFFER_ITEMS(&discovery->found, struct discovered);
    for (size_t i = 0; i < BUFFER_COUNT(&discovery->found, struct discovered); i++) {
        const struct location *model = &found[i].location;
        if (is_companion(model->path) || candidates_have_claimed(candidates, folder_of(model)))
            continue;
        if (!add_model(candidates, model, error))
            return false;
    }
    if (candidates->count)
        return true;
    /* Accessories and archives count only where there is no model. */
    const struct examined *files = BUFFER_ITEMS(&discovery->examined, struct examined);
    for (size_t i = 0; i < BUFFER_COUNT(&discovery->examined, struct examined); i++) {
        const struct identity *identity = &files[i].identity;
        bool is_alone = identity->is_accessory && !discovery->found.size;
        if ((identity->is_archive || is_alone) && !is_companion(files[i].path.data))
            add(candidates, files[i].path.data, span_parent(files[i].path));
    }
    return true;
}
