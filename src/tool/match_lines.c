#include "tool/match_lines.h"

#include "model/names/folding.h"

#define SCREENFUL 24 /* lines, up to which each weight gets its own */

/* Those in the right place come first, and the missing last. */
static int group_of(const struct matched_weight *weight)
{
    const struct finding *finding = &weight->finding;
    return verdict_passes(finding->verdict) ? finding->placement != PLACEMENT_CONFIRMED
                                            : (int)finding->verdict;
}

static int compare_texts(const char *a, const char *b)
{
    return pattern_compare(span_of(a ? a : ""), span_of(b ? b : ""));
}

static int compare_axes(const struct matched_weight *a, const struct matched_weight *b)
{
    int ranks[] = {a->finding.axes ? a->shape.rank : 0, b->finding.axes ? b->shape.rank : 0};
    if (ranks[0] != ranks[1] || !ranks[0])
        return ORDER(ranks[0], ranks[1]);
    return memcmp(a->finding.axes, b->finding.axes, (size_t)ranks[0] * sizeof(int));
}

/* 0 for weights that may share a line. */
static int compare_fates(const struct matched_weight *a, const struct matched_weight *b)
{
    const struct finding *first = &a->finding;
    const struct finding *second = &b->finding;
    int orders[] = {ORDER(group_of(a), group_of(b)),
                    pattern_compare(a->path, b->path),
                    ORDER(first->verdict, second->verdict),
                    ORDER(first->how, second->how),
                    ORDER(first->coarser_type, second->coarser_type),
                    compare_axes(a, b),
                    compare_texts(first->fold, second->fold),
                    compare_texts(first->reason, second->reason),
                    compare_texts(first->question, second->question)};
    for (size_t i = 0; i < COUNT_OF(orders); i++)
        if (orders[i])
            return orders[i];
    return 0;
}

static int weight_order(const void *a, const void *b)
{
    const struct matched_weight *first = *(const struct matched_weight *const *)a;
    const struct matched_weight *second = *(const struct matched_weight *const *)b;
    int order = compare_fates(first, second);
    return order ? order : natural_compare(first->path, second->path);
}

static int line_order(const void *a, const void *b)
{
    const struct matched_weight *first = *((const struct match_line *)a)->weights;
    const struct matched_weight *second = *((const struct match_line *)b)->weights;
    int order = ORDER(group_of(first), group_of(second));
    return order ? order : natural_compare(first->path, second->path);
}

static void add_lines(struct buffer *lines, const struct matched_weight *const *alike, size_t count,
                      bool folds)
{
    AUTO(buffer_free) struct buffer names = {0};
    for (size_t i = 0; i < count; i++)
        BUFFER_PUSH(&names, alike[i]->path);
    lines->failed |= names.failed;
    for (size_t first = 0; first < count && !names.failed;) {
        struct match_line line = {
            .weights = alike + first,
            .count = folds
                         ? count_foldable(BUFFER_ITEMS(&names, struct span) + first, count - first)
                         : 1};
        BUFFER_PUSH(lines, line);
        first += line.count;
    }
}

struct match_lines match_lines_of(const struct match *match)
{
    struct match_lines lines = {0};
    size_t failures = 0;
    for (const struct matched_weight *weight = match->weights;
         weight < match->weights + match->count; weight++) {
        buffer_add(&lines.weights, &weight, sizeof(struct matched_weight *));
        failures += !verdict_passes(weight->finding.verdict);
    }
    const struct matched_weight **sorted =
        BUFFER_ITEMS(&lines.weights, const struct matched_weight *);
    size_t count = BUFFER_COUNT(&lines.weights, struct matched_weight *);
    lines.items.failed = lines.weights.failed;
    sort_items(sorted, count, sizeof(struct matched_weight *), weight_order);
    for (size_t first = 0, past = 0; first < count; first = past) {
        while (past < count && compare_fates(sorted[first], sorted[past]) == 0)
            past++;
        size_t crowd = verdict_passes(sorted[first]->finding.verdict) ? count : failures;
        add_lines(&lines.items, sorted + first, past - first, crowd > SCREENFUL);
    }
    sort_items(lines.items.data, BUFFER_COUNT(&lines.items, struct match_line),
               sizeof(struct match_line), line_order);
    return lines;
}

void match_lines_free(struct match_lines *lines)
{
    buffer_free(&lines->weights);
    buffer_free(&lines->items);
}
