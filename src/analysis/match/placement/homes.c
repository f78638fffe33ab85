/* Whether a weight is where the standard names say that it belongs. */
#include "analysis/match/placement/placement.h"
#include "analysis/match/search/regrouped.h"
#include "analysis/match/steps.h"

#include <inttypes.h>

static bool is_expert(const struct weight *weight)
{
    return weight->home->elements != weight->elements;
}

static bool is_at_home(const struct weight *weight)
{
    return weight->piece_count && weight->partner_count == 1 &&
           weight->partners[0] == weight->home &&
           (!is_expert(weight) ||
            weight->pieces->offsets[IN_B] == weight->home_block * weight->elements);
}

static const char *advice_on_home(struct workspace *work, const struct weight *weight)
{
    if (!is_expert(weight))
        return workspace_printf(work, "B has other values where it belongs; put it in %s",
                                weight->home->path.data);
    return workspace_printf(work, "B has other values where it belongs; put it in %s[%" PRIu64 "]",
                            weight->home->path.data, weight->home_block);
}

bool check_home(const struct placing *placing, struct weight *weight)
{
    if (!is_at_home(weight)) {
        misplace(weight, advice_on_home(placing->work, weight));
        return true;
    }
    if (is_kept(weight) && shift_at_home(weight))
        misplace(weight, shift_at_home(weight) > 0
                             ? "B's architecture does not add the 1 that A's code does; add it"
                             : "A has the 1 in it that B's code adds; take it off");
    if (needs_regrouping(weight) && !weight->is_regrouped && weight_varies(weight))
        misplace(weight, "its rows are not regrouped; put all queries first, then all keys, and "
                         "then all values");
    if (!is_expert(weight))
        return weight->is_regrouped;
    weight->layout_is_checked = true;
    if (weight->piece_count > 1 || weight->finding.how & HOW_TRANSPOSED)
        misplace(weight, "its elements are in another order in the stack; leave them as they are");
    return true;
}
