/* Judges layers by what becomes of their results. That tells apart twins, which have one shape and
 * the same input, and shows a normalization that has changed places with an activation. */
#include "analysis/match/placement/placement.h"

#define MOST_TWINS 64

/* What first happens to the result of a node. */
struct outlet {
    bool is_activated;
    uint32_t position; /* from 1, if it is joined to others */
    struct wired_output output;
    const struct layer_pair *next; /* if that takes it before it meets other data */
};

struct twin {
    struct layer_pair *pair;
    struct outlet outlets[2];
};

/* By node. Going backward lets the first node that takes a result have the last word. */
static struct outlet *find_outlets(const struct placing *placing, int side)
{
    const struct wiring *wiring = placing->sides[side]->hints.wiring;
    struct outlet *outlets = WORKSPACE_NEW(placing->work, struct outlet, wiring->node_count);
    for (size_t n = wiring->node_count; outlets && n-- > 1;) {
        const struct wired_node *node = &wiring->nodes[n];
        outlets[n].is_activated |= node->activates;
        if (node->output.name.size)
            outlets[n].output = node->output;
        struct outlet outlet = node_merges(node) ? (struct outlet){0} : outlets[n];
        if (node->has_kernel) {
            outlet.is_activated = false;
            outlet.next = placing->pair_of_layer[side][node->layer];
        }
        for (uint32_t i = 0; i < node->input_count; i++) {
            outlet.position = node->joins && node_merges(node) ? i + 1 : outlet.position;
            outlets[node->inputs[i]] = outlet;
        }
    }
    return outlets;
}

static uint64_t size_of(const struct layer_pair *pair)
{
    return pair ? pair->principal->elements : 0;
}

static bool are_one_output(struct wired_output a, struct wired_output b)
{
    return span_equal(a.name, b.name) || (a.number && a.number == b.number);
}

/* Outputs count only where nothing else tells two layers apart, since they may be renamed. */
static bool are_alike(struct outlet a, struct outlet b, bool heeds_outputs)
{
    if (heeds_outputs && !are_one_output(a.output, b.output))
        return false;
    return a.is_activated == b.is_activated && a.position == b.position &&
           size_of(a.next) == size_of(b.next);
}

static int twin_order(const void *a, const void *b)
{
    const struct layer_pair *first = ((const struct twin *)a)->pair;
    const struct layer_pair *second = ((const struct twin *)b)->pair;
    if (first->feeds[IN_A] != second->feeds[IN_A])
        return ORDER((uintptr_t)first->feeds[IN_A], (uintptr_t)second->feeds[IN_A]);
    return memcmp(first->principal->dims, second->principal->dims, sizeof first->principal->dims);
}

static void compare_twins(const struct placing *placing, const struct twin *twin,
                          const struct twin *other)
{
    struct layer_pair *pair = twin->pair;
    const char *path = other->pair->principal->path.data;
    if (shown_projection(pair->principal) != shown_projection(other->pair->principal))
        return;
    const struct outlet *own = twin->outlets;
    const struct outlet *others = other->outlets;
    bool by_outputs = are_alike(own[IN_A], others[IN_A], false);
    bool are_told_apart = !are_alike(own[IN_A], others[IN_A], by_outputs);
    if (are_told_apart && are_alike(own[IN_A], own[IN_B], by_outputs))
        return;
    if (are_told_apart && are_alike(own[IN_A], others[IN_B], by_outputs) &&
        are_alike(own[IN_B], others[IN_A], by_outputs)) {
        pair->placement = PLACEMENT_WRONG;
        pair->remark = workspace_printf(
            placing->work, "in B its layer has changed places with that of %s; change them back",
            path);
    } else if (pair->placement == PLACEMENT_CONFIRMED) {
        pair->placement = PLACEMENT_UNCHECKED;
        pair->remark = "a layer beside it has its shape, and the two could change places unseen";
    }
}

static void judge_group(const struct placing *placing, const struct twin *twins, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        size_t first = i - MIN(i, MOST_TWINS / 2);
        for (size_t j = first; j < MIN(first + MOST_TWINS, count); j++)
            if (j != i && twins[i].pair->placement != PLACEMENT_WRONG)
                compare_twins(placing, &twins[i], &twins[j]);
    }
}

static void check_activation(const struct placing *placing, const struct twin *twin)
{
    const struct weight *weights[] = {twin->pair->principal, twin->pair->principal->partners[0]};
    bool is_before[2];
    bool is_after[2];
    for (int side = IN_A; side <= IN_B; side++) {
        enum forerunner forerunner = forerunner_of(placing->sides[side]->hints.wiring,
                                                   layer_of(placing, weights[side])->node);
        is_before[side] = forerunner == FORERUNNER_KERNEL && twin->outlets[side].is_activated;
        is_after[side] = forerunner == FORERUNNER_ACTIVATION && !twin->outlets[side].is_activated;
    }
    bool has_moved = (is_before[IN_A] && is_after[IN_B]) || (is_after[IN_A] && is_before[IN_B]);
    if (!has_moved || twin->pair->is_repeated || !kind_is_vector(weights[IN_A]->hints.use.kind))
        return;
    twin->pair->placement = PLACEMENT_WRONG;
    twin->pair->remark = is_before[IN_A] ? "B has its layer after the activation; put it before"
                                         : "B has its layer before the activation; put it after";
}

void judge_outlets(struct placing *placing)
{
    const struct outlet *outlets[] = {find_outlets(placing, IN_A), find_outlets(placing, IN_B)};
    struct twin *twins = WORKSPACE_NEW(placing->work, struct twin, placing->pair_count);
    if (!outlets[IN_A] || !outlets[IN_B] || !twins)
        return;
    size_t count = 0;
    for (size_t i = 0; i < placing->pair_count; i++) {
        struct layer_pair *pair = &placing->pairs[i];
        if (pair->placement != PLACEMENT_CONFIRMED)
            continue;
        twins[count++] = (struct twin){
            .pair = pair,
            .outlets = {outlets[IN_A][layer_of(placing, pair->principal)->node],
                        outlets[IN_B][layer_of(placing, pair->principal->partners[0])->node]}};
    }
    for (size_t i = 0; i < count; i++)
        check_activation(placing, &twins[i]);
    sort_items(twins, count, sizeof *twins, twin_order);
    for (size_t first = 0, past = 0; first < count; first = past) {
        while (past < count && twin_order(&twins[first], &twins[past]) == 0)
            past++;
        judge_group(placing, twins + first, past - first);
    }
}
