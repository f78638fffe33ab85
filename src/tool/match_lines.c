#include "tool/match_lines.h"

#include "model/names/natural.h"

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
    const struct foldable *first = a;
    const struct foldable *second = b;
    int order = compare_fates(first->item, second->item);
    return order ? order : natural_compare(first->name, second->name);
}

double error_of(const struct matched_weight *weight)
{
    return weight->finding.loss.is_measured ? weight->finding.loss.relative : 0;
}

const struct matched_weight *worst_of(const struct folded_name *line)
{
    const struct matched_weight *worst = weight_of_line(line, 0);
    for (size_t i = 1; i < line->count; i++)
        if (error_of(weight_of_line(line, i)) > error_of(worst))
            worst = weight_of_line(line, i);
    return worst;
}

/* With block types every matrix has lost something, and the question is which have lost most. */
static double rank_of(const struct folded_name *line)
{
    const struct matched_weight *worst = worst_of(line);
    return finding_has_blocks(&worst->finding) ? error_of(worst) : 0;
}

static int line_order(const void *a, const void *b)
{
    const struct matched_weight *first = weight_of_line(a, 0);
    const struct matched_weight *second = weight_of_line(b, 0);
    int order = ORDER(group_of(first), group_of(second));
    if (!order)
        order = ORDER(rank_of(b), rank_of(a));
    return order ? order : natural_compare(first->path, second->path);
}

static bool add_lines(struct buffer *lines, struct foldable *alike, size_t count,
                      struct arena *arena, struct error *error)
{
    struct folded_names folded;
    if (!fold_names(alike, count, NULL, &folded, arena, error))
        return false;
    buffer_add(lines, folded.items, folded.count * sizeof *folded.items);
    return true;
}

bool find_match_lines(struct folded_names *lines, const struct match *match, struct arena *arena,
                      struct error *error)
{
    AUTO(buffer_free) struct buffer list = {0};
    size_t count = match->count;
    struct foldable *sorted = ARENA_NEW(arena, struct foldable, count, error);
    if (!sorted)
        return false;
    size_t failures = 0;
    for (size_t i = 0; i < count; i++) {
        sorted[i] = (struct foldable){.name = match->weights[i].path, .item = &match->weights[i]};
        failures += !verdict_passes(match->weights[i].finding.verdict);
    }
    sort_items(sorted, count, sizeof *sorted, weight_order);
    for (size_t first = 0, past = 0; first < count; first = past) {
        const struct matched_weight *weight = sorted[first].item;
        size_t crowd = verdict_passes(weight->finding.verdict) ? count : failures;
        past = first + 1;
        while (crowd > SCREENFUL && past < count && compare_fates(weight, sorted[past].item) == 0)
            past++;
        if (!add_lines(&list, sorted + first, past - first, arena, error))
            return false;
    }
    lines->count = BUFFER_COUNT(&list, struct folded_name);
    sort_items(list.data, lines->count, sizeof *lines->items, line_order);
    lines->items = arena_adopt(arena, &list, error);
    return lines->items;
}
