/* Whether the layers come in the same order in both models.
 *
 * Only paired layers count, since a converter adds, drops and merges all else. The depth of one is
 * the most that lie on a way to it, and its feeds are the deepest of those before it. Where they
 * or any shortcuts differ, it is wrong only if a feed in one model does not lead to it at all in
 * the other. */
#include "analysis/match/placement/placement.h"

/* What comes before a node or a pair. */
struct past {
    uint32_t depth;
    uint64_t feeds;          /* some bits for each */
    uint64_t sources;        /* the same for all that come right before it, however deep */
    struct layer_pair *feed; /* one of them; NULL at an input */
    bool is_sure;            /* that this one leads here */
};

/* Two pairs whose results are joined, the one right before the other. NULL is the input. */
struct neighbours {
    struct layer_pair *pairs[2];
};

struct ordering {
    struct placing *placing;
    struct past *pasts[2]; /* by pair */
    bool *is_reached;      /* by node */
    struct buffer neighbours[2];
    bool hides_shortcuts; /* in a normalization that also gives the sum which it takes */
};

static void ordering_free(struct ordering *ordering)
{
    buffer_free(&ordering->neighbours[IN_A]);
    buffer_free(&ordering->neighbours[IN_B]);
}

static struct layer_pair *ordered_pair(const struct placing *placing, int side,
                                       const struct wired_node *node)
{
    struct layer_pair *pair = placing->pair_of_layer[side][node->layer];
    bool other_has_order = placing->sides[1 - side]->hints.wiring->node_count > 1;
    if (!pair || !pair->is_wired[side] || (other_has_order && !pair->is_wired[1 - side]))
        return NULL;
    return pair;
}

static uint64_t bits_for(size_t number)
{
    uint64_t hash = (number + 1) * 0x9E3779B97F4A7C15U;
    uint64_t bits = 0;
    for (int i = 1; i <= 6; i++)
        bits |= (uint64_t)1 << (hash >> (64 - 6 * i) & 63);
    return bits;
}

static void past_merge(struct past *past, struct past other)
{
    uint64_t sources = past->sources | other.sources;
    if (other.depth > past->depth)
        *past = other;
    past->sources = sources;
    if (other.depth != past->depth)
        return;
    past->feeds |= other.feeds;
    if (other.feed && (!past->feed || other.feed < past->feed)) {
        past->feed = other.feed;
        past->is_sure = other.is_sure;
    }
}

static void note_neighbours(struct buffer *list, const struct wired_node *join,
                            const struct past *after)
{
    for (size_t i = 1; i < join->input_count; i++) {
        struct past pasts[] = {after[join->inputs[i - 1]], after[join->inputs[i]]};
        struct neighbours neighbours = {.pairs = {pasts[0].feed, pasts[1].feed}};
        if (pasts[0].feed != pasts[1].feed && (pasts[0].is_sure || !pasts[0].feed) &&
            (pasts[1].is_sure || !pasts[1].feed))
            BUFFER_PUSH(list, neighbours);
    }
}

static struct past *find_pasts(struct ordering *ordering, int side)
{
    const struct placing *placing = ordering->placing;
    const struct wiring *wiring = placing->sides[side]->hints.wiring;
    struct past *of_pair = WORKSPACE_NEW(placing->work, struct past, placing->pair_count);
    struct past *after = WORKSPACE_NEW(placing->work, struct past, wiring->node_count);
    for (size_t n = 1; of_pair && after && n < wiring->node_count; n++) {
        const struct wired_node *node = &wiring->nodes[n];
        struct layer_pair *pair = ordered_pair(placing, side, node);
        for (size_t i = 0; i < node->input_count; i++)
            past_merge(&after[n], after[node->inputs[i]]);
        after[n].is_sure &= !node->is_loose;
        if (node->joins)
            note_neighbours(&ordering->neighbours[side], node, after);
        if (!pair)
            continue;
        size_t number = (size_t)(pair - placing->pairs);
        /* A layer that is spelled out may take its own input again. */
        if (after[n].feed == pair) {
            after[n].sources = bits_for(number);
            continue;
        }
        ordering->hides_shortcuts |=
            node_merges(node) && pair->principal->hints.use.op == LAYER_NORM;
        past_merge(&of_pair[number], after[n]);
        after[n] = (struct past){.depth = after[n].depth + 1,
                                 .feeds = bits_for(number),
                                 .sources = bits_for(number),
                                 .feed = pair,
                                 .is_sure = true};
    }
    return after ? of_pair : NULL;
}

/* True also if the model leaves that open, or the effort has run out. */
static bool may_lead(const struct ordering *ordering, int side, const struct layer_pair *from,
                     const struct layer_pair *to)
{
    const struct placing *placing = ordering->placing;
    const struct wiring *wiring = placing->sides[side]->hints.wiring;
    if (!workspace_spend(placing->work, 1 + wiring->node_count / 16))
        return true;
    for (size_t n = 1; n < wiring->node_count; n++) {
        const struct wired_node *node = &wiring->nodes[n];
        const struct layer_pair *pair = ordered_pair(placing, side, node);
        bool is_reached = node->is_open || pair == from;
        for (size_t i = 0; i < node->input_count; i++)
            is_reached |= ordering->is_reached[node->inputs[i]];
        if (is_reached && pair == to)
            return true;
        ordering->is_reached[n] = is_reached;
    }
    return false;
}

static bool is_arithmetic(const struct layer_pair *pair)
{
    enum layer_op op = pair->principal->hints.use.op;
    return op == LAYER_OTHER || op == LAYER_UNKNOWN;
}

/* A converter may make arithmetic of a layer, and move that. */
static bool has_kept_its_kind(const struct layer_pair *pair)
{
    const struct weight *principal = pair->principal;
    return principal->carrier ||
           is_arithmetic(pair) == (principal->partners[0]->hints.use.op == LAYER_OTHER);
}

/* Converters may add constants up in another order, and only the first use of a weight is known. */
static bool have_fixed_order(const struct layer_pair *first, const struct layer_pair *second)
{
    if (first->is_repeated || second->is_repeated)
        return false;
    return has_kept_its_kind(first) && has_kept_its_kind(second) &&
           !(is_arithmetic(first) && is_arithmetic(second));
}

static void judge_pair(const struct ordering *ordering, size_t number)
{
    static const char *const names[] = {"A", "B"};
    struct layer_pair *pair = &ordering->placing->pairs[number];
    struct past own = ordering->pasts[IN_A][number];
    struct past other = ordering->pasts[IN_B][number];
    if (own.feeds == other.feeds && (own.sources == other.sources || ordering->hides_shortcuts)) {
        pair->placement = PLACEMENT_CONFIRMED;
        return;
    }
    pair->has_other_feeds = !pair->is_repeated;
    pair->remark = "other layers come before it in B, which may be sound";
    for (int side = IN_A; side <= IN_B; side++) {
        struct past past = ordering->pasts[side][number];
        if (!past.feed || !past.is_sure || !have_fixed_order(past.feed, pair) ||
            may_lead(ordering, 1 - side, past.feed, pair))
            continue;
        pair->placement = PLACEMENT_WRONG;
        pair->remark = workspace_printf(
            ordering->placing->work,
            "it comes after %s in %s, and not in %s; restore the order of the layers",
            past.feed->principal->path.data, names[side], names[1 - side]);
        return;
    }
}

static int neighbours_order(const void *a, const void *b)
{
    struct layer_pair *const *first = ((const struct neighbours *)a)->pairs;
    struct layer_pair *const *second = ((const struct neighbours *)b)->pairs;
    size_t n = first[0] == second[0];
    return ORDER((uintptr_t)first[n], (uintptr_t)second[n]);
}

static bool has_neighbours(const struct buffer *list, struct neighbours neighbours)
{
    return list->size && bsearch(&neighbours, list->data, BUFFER_COUNT(list, struct neighbours),
                                 sizeof neighbours, neighbours_order);
}

static const char *name_of(const struct layer_pair *pair)
{
    return pair ? pair->principal->path.data : "the input";
}

static void misplace_neighbours(struct workspace *work, struct neighbours neighbours)
{
    struct layer_pair **pairs = neighbours.pairs;
    const struct layer_pair *first = pairs[0] ? pairs[0] : pairs[1];
    const struct layer_pair *last = pairs[1] ? pairs[1] : pairs[0];
    if (!first || !have_fixed_order(first, last))
        return;
    const char *remark = workspace_printf(
        work,
        "A joins what comes from %s before what comes from %s, and B after; join them as A does",
        name_of(pairs[0]), name_of(pairs[1]));
    for (size_t n = 0; n < 2; n++) {
        if (!pairs[n])
            continue;
        pairs[n]->placement = PLACEMENT_WRONG;
        pairs[n]->remark = remark;
    }
}

static void judge_joins(struct ordering *ordering)
{
    struct buffer *lists = ordering->neighbours;
    for (int side = IN_A; side <= IN_B; side++)
        if (workspace_buffer_ok(ordering->placing->work, &lists[side]))
            sort_items(lists[side].data, BUFFER_COUNT(&lists[side], struct neighbours),
                       sizeof(struct neighbours), neighbours_order);
    for (size_t i = 0; i < BUFFER_COUNT(&lists[IN_A], struct neighbours); i++) {
        struct neighbours own = BUFFER_ITEMS(&lists[IN_A], struct neighbours)[i];
        struct neighbours turned = {.pairs = {own.pairs[1], own.pairs[0]}};
        if (!has_neighbours(&lists[IN_B], own) && has_neighbours(&lists[IN_B], turned) &&
            !has_neighbours(&lists[IN_A], turned))
            misplace_neighbours(ordering->placing->work, own);
    }
}

void judge_order(struct placing *placing)
{
    struct workspace *work = placing->work;
    size_t most_nodes = MAX(placing->sides[IN_A]->hints.wiring->node_count,
                            placing->sides[IN_B]->hints.wiring->node_count);
    AUTO(ordering_free)
    struct ordering ordering = {.placing = placing,
                                .is_reached = WORKSPACE_NEW(work, bool, most_nodes)};
    for (int side = IN_A; side <= IN_B; side++)
        ordering.pasts[side] = find_pasts(&ordering, side);
    if (work->failed)
        return;
    for (size_t i = 0; i < placing->pair_count; i++) {
        struct layer_pair *pair = &placing->pairs[i];
        for (int side = IN_A; side <= IN_B; side++)
            pair->feeds[side] = ordering.pasts[side][i].feed;
        if (pair->is_wired[IN_A] && pair->is_wired[IN_B])
            judge_pair(&ordering, i);
    }
    judge_joins(&ordering);
}
