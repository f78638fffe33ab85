/* Whether the rows of queries and keys are in the order in which B's rotary embedding pairs them.
 * No file records that order, so it goes by the conventions that the names show. */
#include "analysis/match/placement/placement.h"
#include "model/words.h"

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

void check_rotary(const struct placing *placing, struct weight *weight, const struct piece *piece)
{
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
