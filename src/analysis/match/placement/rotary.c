/* Whether the rows of queries and keys are in the order in which B's rotary embedding pairs them.
 * No file records that order, so it goes by the architecture that a file names, or else by the
 * conventions that the names of its weights show. */
#include "analysis/match/placement/placement.h"
#include "model/words.h"

#include <inttypes.h>

#define NEAR_SIBLINGS 8 /* weights between a query and its key, by path */

bool makes_keys(const struct weight *weight)
{
    return weight->hints.site.projection == PROJECTION_KEY ||
           weight->partners[0]->hints.site.projection == PROJECTION_KEY;
}

/* A query is reordered together with its key. */
static bool has_unturned_sibling(const struct placing *placing, const struct weight *weight)
{
    const struct model_side *a = placing->sides[IN_A];
    size_t own = (size_t)(weight - a->weights);
    struct span module = scope_of(scope_of(weight->path));
    if (!placing->turned_counts[!makes_keys(weight)])
        return true;
    for (size_t i = own - MIN(own, NEAR_SIBLINGS); i < MIN(own + NEAR_SIBLINGS, a->count); i++) {
        const struct weight *other = &a->weights[i];
        enum projection projection = other->hints.site.projection;
        if (module.size && (projection == PROJECTION_QUERY || projection == PROJECTION_KEY) &&
            other->piece_count == 1 && has_passed(other) && other->pieces->varies &&
            !other->pieces->is_rotary && span_equal(scope_of(scope_of(other->path)), module))
            return true;
    }
    return false;
}

/* What the model with standard names states, if one has them; or NULL. */
static const struct conversion_facts *stated_conversion(const struct weight *a,
                                                        const struct weight *b)
{
    if (b->hints.conversion.has_standard_names)
        return &b->hints.conversion;
    return a->hints.conversion.has_standard_names ? &a->hints.conversion : NULL;
}

/* Returns whether the architecture has settled it. */
static bool check_by_architecture(struct workspace *work, struct weight *weight,
                                  const struct piece *piece)
{
    const struct conversion_facts *stated = stated_conversion(weight, piece->host);
    enum rotary_order own = weight->hints.site.rotary_order;
    enum rotary_order needed = piece->host->hints.site.rotary_order;
    if (!stated || own == needed)
        return false;
    if (!own || !needed)
        leave_open(weight, "smfs does not know how both models pair the rows of a head");
    else if (!piece->is_rotary)
        misplace(weight, needed == ROTARY_NEIGHBOURS
                             ? "its rows are not reordered for B's rotary embedding; interleave "
                               "the two halves of each head"
                             : "its rows are not reordered for B's rotary embedding; put the even "
                               "rows of each head before the odd ones");
    else if (stated->head_width && stated->head_width != piece->head_width)
        misplace(weight,
                 workspace_printf(work,
                                  "its rows are reordered in heads of %" PRIu64
                                  ", but a head has %" PRIu64 "; mind the number of heads for keys",
                                  piece->head_width, stated->head_width));
    else
        return !piece->rotary_order || piece->rotary_order == needed;
    return true;
}

void check_rotary(const struct placing *placing, struct weight *weight, const struct piece *piece)
{
    if (check_by_architecture(placing->work, weight, piece))
        return;
    enum rotary_order own = weight->hints.site.rotary_order;
    enum rotary_order needed = piece->host->hints.site.rotary_order;
    if (!piece->is_rotary && own && needed && own != needed)
        leave_open(weight,
                   "under a rotary embedding, the names in B would need its rows reordered");
    if (!piece->is_rotary)
        return;
    if (own && own == needed)
        misplace(weight, "the rows of each head are reordered, though both pair them alike; leave "
                         "them as they are");
    else if (needed && piece->rotary_order && piece->rotary_order != needed)
        misplace(weight,
                 "the rows of each head are reordered the inverse way; reverse the permutation");
    else if (has_unturned_sibling(placing, weight))
        misplace(
            weight,
            "its rows are reordered, but not those of all queries and keys; reorder them alike");
    else if (!own || !needed)
        leave_open(weight, "the files do not record how B pairs the rows of a head");
}
