/* GPT-NeoX, Bloom and Falcon fuse their attention group by group: some queries, a key and a value.
 * llama.cpp has all the queries first, then all the keys, and then all the values. */
#include "analysis/match/search/regrouped.h"

#include "analysis/match/index.h"
#include "analysis/match/settle.h"

#define PROJECTIONS 3

bool needs_regrouping(const struct weight *weight)
{
    struct conversion_facts facts = weight->home->hints.conversion;
    if (!weight->hints.site.interleaves_heads || weight->home->hints.site.interleaves_heads ||
        facts.fused_groups < 2 || !facts.head_width || !weight->rank)
        return false;
    uint64_t rows = weight->dims[0] / facts.fused_groups;
    return weight->dims[0] % facts.fused_groups == 0 && rows % facts.head_width == 0 &&
           rows / facts.head_width >= PROJECTIONS;
}

/* The run of that size which starts there in each group. */
static struct pairing pairing_of_runs(struct weight *weight, uint64_t start, uint64_t size)
{
    uint64_t groups = weight->home->hints.conversion.fused_groups;
    uint64_t elements = groups * size;
    uint64_t rows = elements / (weight->elements / weight->dims[0]);
    struct loop over_groups = {.length = groups, .strides = {weight->elements / groups, size}};
    return (struct pairing){
        .a = {.weight = weight, .elements = elements, .offset = start, .length = rows},
        .b = {.weight = weight->home,
              .elements = elements,
              .offset = groups * start,
              .length = rows},
        .layout = {.depth = 2,
                   .loops = {{.length = size, .strides = {1, 1}}, over_groups},
                   .order_count = -1}};
}

bool pair_regrouped(struct weight *weight)
{
    struct conversion_facts facts = weight->home->hints.conversion;
    if (memcmp(weight->dims, weight->home->dims, sizeof weight->dims) != 0)
        return false;
    uint64_t head = weight->elements / weight->dims[0] * facts.head_width;
    uint64_t queries = weight->elements / facts.fused_groups - 2 * head;
    struct pairing pairings[PROJECTIONS] = {pairing_of_runs(weight, 0, queries),
                                            pairing_of_runs(weight, queries, head),
                                            pairing_of_runs(weight, queries + head, head)};
    for (size_t i = 0; i < PROJECTIONS; i++)
        if (!pairing_confirm_now(&pairings[i]))
            return false;
    struct finding finding = finding_of(pairings, PROJECTIONS, weight);
    finding.how &= ~(HOW_SPLIT | HOW_JOINED);
    if (!finding.reason)
        finding.reason = "rows regrouped into queries, keys and values";
    settle_pairings(finding, pairings, PROJECTIONS);
    weight->is_regrouped = true;
    return true;
}
