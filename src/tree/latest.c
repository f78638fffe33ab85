#include "tree/latest.h"

#include "base/step_order.h"
#include "formats/folder_rules.h"

enum fitness {
    UNFIT,
    BESIDE_CHOSEN,
    AS_BEFORE,
    CHOSEN
};

/* The choice may be unfinished, and so not shown. The link then stays, or goes to the last beside
 * it. */
static enum fitness fitness_of(const struct snapshot_entry *model, const char *chosen,
                               const char *before)
{
    if (strcmp(model->location.path, chosen) == 0)
        return CHOSEN;
    if (!model->is_by_name)
        return UNFIT;
    if (before && span_is(model->path, before))
        return AS_BEFORE;
    bool is_beside =
        span_equal(span_parent(span_of(chosen)), span_parent(span_of(model->location.path)));
    return is_beside ? BESIDE_CHOSEN : UNFIT;
}

static const struct snapshot_entry *highest_step(const struct snapshot_entry *models, size_t count)
{
    const struct snapshot_entry *highest = count ? models : NULL;
    bool is_tied = false;
    for (size_t i = 1; i < count; i++) {
        int order = step_order(models[i].path.data, highest->path.data);
        bool are_ranks = formats_join_ranks(models[i].location.path, highest->location.path);
        is_tied = order == 0 || are_ranks || (order < 0 && is_tied);
        highest = order > 0 ? &models[i] : highest;
    }
    return is_tied ? NULL : highest;
}

const struct snapshot_entry *choose_latest(const struct snapshot_entry *models, size_t count,
                                           const char *chosen, const char *before)
{
    const struct snapshot_entry *latest = NULL;
    enum fitness best = UNFIT;
    for (size_t i = 0; chosen && i < count; i++) {
        enum fitness fitness = fitness_of(&models[i], chosen, before);
        if (fitness > best ||
            (latest && fitness == best && strverscmp(models[i].path.data, latest->path.data) > 0)) {
            best = fitness;
            latest = &models[i];
        }
    }
    return latest ? latest : highest_step(models, count);
}
