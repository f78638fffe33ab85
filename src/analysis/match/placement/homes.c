/* Whether a weight is where the standard names say that it belongs. */
#include "analysis/match/placement/placement.h"
#include "analysis/match/search/regrouped.h"
#include "analysis/match/steps.h"
#include "model/standard_names.h"
#include "model/words.h"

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

/* "blk.7", or nothing outside the blocks. */
static struct span block_of(struct span name)
{
    return scope_of(scope_of(name));
}

/* Architectures differ in what they call a normalization, but not in the block that it lies in. */
static bool may_be_called(const struct weight *weight, struct span standard, struct span name)
{
    if (weight->rank < 2)
        return span_equal(block_of(standard), block_of(name)) && !span_starts_with(name, "model.");
    bool is_tied_head = span_is(standard, "output.weight") && span_is(name, "token_embd.weight");
    return is_tied_head || span_equal(standard, name);
}

void check_standard_name(const struct placing *placing, struct weight *weight)
{
    const struct weight *partner = weight->partners[0];
    bool is_known = partner->hints.conversion.rotary_order != ROTARY_UNKNOWN;
    if (!is_known || weight->hints.conversion.has_standard_names || weight->partner_count > 1 ||
        partner->elements != weight->elements)
        return;
    struct standard_names names = standard_names_of(weight->hints.site.name);
    if (!names.count || names.is_expert)
        return;
    if (weight->rank == 2 && memcmp(weight->dims, partner->dims, sizeof weight->dims) != 0)
        misplace(weight, "llama.cpp needs it in the shape that it has in A; do not transpose it");
    for (size_t i = 0; i < names.count; i++)
        if (may_be_called(weight, span_of(names.names[i]), partner->hints.site.name))
            return;
    misplace(weight, workspace_printf(placing->work,
                                      "llama.cpp looks for it under another name; call it %s",
                                      names.names[names.count - 1]));
}

bool check_home(const struct placing *placing, struct weight *weight)
{
    if (!is_at_home(weight)) {
        misplace(weight, advice_on_home(placing->work, weight));
        return true;
    }
    if (is_kept(weight) && change_at_home(weight))
        misplace(weight, change_at_home(weight)->advice);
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
