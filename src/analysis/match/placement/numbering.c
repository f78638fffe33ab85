/* Numbers in names tell nothing of the order in which layers run. But two weights that have changed
 * places show in them: expert 3 lies before expert 2, or "conv1" is folded with "bn2" while "conv2"
 * is folded with "bn1". */
#include "analysis/match/placement/placement.h"
#include "model/names/natural.h"
#include "model/words.h"

#include <ctype.h>

/* A weight, and where it went: to a block of a stack, or into a kernel. */
struct move {
    const struct weight *weight;
    const struct weight *target;
    uint64_t block;
};

/* 0 for two that could have changed places. */
static int compare_kinds(const struct move *a, const struct move *b)
{
    int order = ORDER(a->weight->elements, b->weight->elements);
    if (!order)
        order = pattern_compare(a->weight->path, b->weight->path);
    if (!order && a->weight->carrier && b->weight->carrier)
        return pattern_compare(a->target->path, b->target->path);
    return order ? order : ORDER((uintptr_t)a->target, (uintptr_t)b->target);
}

static int move_order(const void *a, const void *b)
{
    int order = compare_kinds(a, b);
    return order ? order
                 : natural_compare(((const struct move *)a)->weight->path,
                                   ((const struct move *)b)->weight->path);
}

static struct weight *weight_of_a(const struct placing *placing, const struct move *move)
{
    struct weight *weights = placing->sides[IN_A]->weights;
    return &weights[(move->weight->is_in_b ? move->target : move->weight) - weights];
}

static const char *advice_on(struct workspace *work, const struct move *before,
                             const struct move *move)
{
    const struct weight *carrier = move->weight->carrier;
    if (carrier && carrier == move->target)
        return workspace_printf(
            work, "the normalizations of %s and %s have changed places; change them back",
            move->target->path.data, before->target->path.data);
    return workspace_printf(work, "%s lies before %s in the stack; keep the order of their numbers",
                            move->weight->path.data, before->weight->path.data);
}

static void misplace_crossings(const struct placing *placing, struct buffer *list)
{
    struct move *moves = BUFFER_ITEMS(list, struct move);
    size_t count = workspace_buffer_ok(placing->work, list) ? BUFFER_COUNT(list, struct move) : 0;
    sort_items(moves, count, sizeof *moves, move_order);
    for (size_t i = 1; i < count; i++) {
        const struct move *before = &moves[i - 1];
        bool is_in_order = moves[i].block >= before->block &&
                           natural_compare(moves[i].target->path, before->target->path) >= 0;
        if (is_in_order || compare_kinds(before, &moves[i]) != 0)
            continue;
        const char *reason = advice_on(placing->work, before, &moves[i]);
        misplace(weight_of_a(placing, before), reason);
        misplace(weight_of_a(placing, &moves[i]), reason);
    }
}

static void add_block(struct buffer *moves, const struct weight *stack, const struct weight *member,
                      uint64_t offset)
{
    if (stack->rank != member->rank + 1 || !member->hints.site.has_given_name ||
        member->has_double || op_is_recurrent(member->hints.use.op))
        return;
    struct move move = {
        .weight = member, .target = stack, .block = offset / (stack->elements / stack->dims[0])};
    BUFFER_PUSH(moves, move);
}

void check_stack_order(const struct placing *placing)
{
    AUTO(buffer_free) struct buffer moves = {0};
    const struct model_side *a = placing->sides[IN_A];
    for (const struct weight *weight = a->weights; weight < a->weights + a->count; weight++) {
        for (size_t i = 0; has_passed(weight) && i < weight->piece_count; i++) {
            const struct piece *piece = &weight->pieces[i];
            if (piece->varies && piece->elements == weight->elements)
                add_block(&moves, piece->host, weight, piece->offsets[IN_B]);
            else if (piece->varies && piece->elements == piece->host->elements)
                add_block(&moves, weight, piece->host, piece->offsets[IN_A]);
        }
    }
    misplace_crossings(placing, &moves);
}

void check_fold_order(const struct placing *placing)
{
    AUTO(buffer_free) struct buffer moves = {0};
    const struct model_side *a = placing->sides[IN_A];
    for (const struct weight *weight = a->weights; weight < a->weights + a->count; weight++) {
        struct move move = {.weight = weight, .target = weight->carrier};
        /* Keras numbers its layers as they are made, which may be in any order. */
        if (weight->hints.is_pytorch_variance && has_passed(weight) && weight->carrier &&
            weight->carrier != weight && !weight->has_double && !layer_of(placing, weight)->node)
            BUFFER_PUSH(&moves, move);
    }
    misplace_crossings(placing, &moves);
}

static struct span number_at(struct span path, size_t start)
{
    size_t end = start;
    while (end < path.size && isdigit((uint8_t)path.data[end]))
        end++;
    return span_from(span_head(path, end), start);
}

/* The weight whose path is the first, with the number that the second has there; or NULL. */
static struct weight *renumbered(const struct model_side *side, struct span path, struct span other,
                                 size_t start)
{
    AUTO(buffer_free) struct buffer text = {0};
    buffer_add_span(&text, span_head(other, start + number_at(other, start).size));
    buffer_add_span(&text, span_from(path, start + number_at(path, start).size));
    return workspace_buffer_ok(side->work, &text) ? side_find(side, buffer_span(&text)) : NULL;
}

/* In B, "layers.0.up" follows "layers.1.norm", and "layers.1.up" follows "layers.0.norm". */
const struct weight *whose_block_it_is_in(const struct placing *placing,
                                          const struct layer_pair *pair)
{
    const struct model_side *a = placing->sides[IN_A];
    if (!pair->feeds[IN_B])
        return NULL;
    struct span own = pair->principal->path;
    struct span feed = pair->feeds[IN_B]->principal->path;
    /* The layers within one recurrent module of PyTorch's run in the order of their numbers. */
    if (op_is_recurrent(pair->principal->hints.use.op) && span_equal(scope_of(own), scope_of(feed)))
        return natural_compare(feed, own) > 0 ? pair->feeds[IN_B]->principal : NULL;
    size_t start = 0;
    while (start < MIN(own.size, feed.size) && own.data[start] == feed.data[start])
        start++;
    while (start && isdigit((uint8_t)own.data[start - 1]))
        start--;
    if (!number_at(own, start).size || !number_at(feed, start).size)
        return NULL;
    const struct weight *other = renumbered(a, own, feed, start);
    const struct layer_pair *others = other ? pair_of(placing, other) : NULL;
    bool is_mutual = others && others->feeds[IN_B] &&
                     others->feeds[IN_B]->principal == renumbered(a, feed, own, start);
    return is_mutual ? other : NULL;
}
