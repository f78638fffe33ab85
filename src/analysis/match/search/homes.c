/* Where one model has standard names, those say where each weight belongs. Looking there first
 * matters: a block type keeps too little of single elements to find a weight by its corners. */
#include "analysis/match/steps.h"

#include "analysis/match/compare/blocks.h"
#include "analysis/match/compare/confirm.h"
#include "analysis/match/compare/sample.h"
#include "analysis/match/search/regrouped.h"
#include "analysis/match/search/slices.h"
#include "analysis/match/settle.h"
#include "model/standard_names.h"
#include "model/words.h"

/* The converter computes in float32, or in float16 if the weight is that. */
#define COARSEST_ARITHMETIC 0x1p-11

static bool has_standard_names(const struct model_side *side)
{
    return side->hints.conversion.has_standard_names;
}

/* The only one of those names that the model has, and that no other weight has taken; or NULL. */
static struct weight *only_free(const struct model_side *side, const struct standard_names *names)
{
    struct weight *only = NULL;
    for (size_t i = 0; i < names->count; i++) {
        struct weight *weight = side_find(side, span_of(names->names[i]));
        if (!weight || weight->namesake)
            continue;
        if (only)
            return NULL;
        only = weight;
    }
    return only;
}

static void find_in_stack(struct weight *expert, struct weight *stack, uint64_t number)
{
    if (stack->rank != expert->rank + 1 || number >= stack->dims[0] ||
        stack->elements / stack->dims[0] != expert->elements)
        return;
    if (stack->is_in_b) {
        expert->home = stack;
        expert->home_block = number;
        return;
    }
    if (!stack->experts)
        stack->experts = WORKSPACE_NEW(stack->work, struct weight *, stack->dims[0]);
    if (stack->experts)
        stack->experts[number] = expert;
}

/* For the weights that have so many possible names. */
static void translate(struct model_side *from, const struct model_side *to, size_t name_count)
{
    for (struct weight *weight = from->weights; weight < from->weights + from->count; weight++) {
        if (weight->namesake || !weight->is_weight)
            continue;
        struct standard_names names = standard_names_of(weight->hints.site.name);
        struct weight *other = names.count == name_count ? only_free(to, &names) : NULL;
        if (other && names.is_expert) {
            find_in_stack(weight, other, names.expert);
        } else if (other) {
            weight->namesake = other;
            other->namesake = weight;
        }
    }
}

/* A copy that has kept the standard names has kept the order of rows that goes with them. */
static void share_rotary_order(struct weight *a, struct weight *b)
{
    if (!span_equal(last_part(scope_of(a->hints.site.name)),
                    last_part(scope_of(b->hints.site.name))))
        return;
    if (a->hints.conversion.has_standard_names)
        b->hints.site.rotary_order = a->hints.site.rotary_order;
    else
        a->hints.site.rotary_order = b->hints.site.rotary_order;
}

void find_homes(struct model_side *a, struct model_side *b)
{
    struct weight *end = a->weights + a->count;
    if (!has_standard_names(a) && !has_standard_names(b))
        return;
    if (has_standard_names(a) != has_standard_names(b)) {
        struct model_side *standard = has_standard_names(a) ? a : b;
        struct model_side *other = has_standard_names(a) ? b : a;
        for (struct weight *weight = a->weights; weight < end; weight++)
            if (weight->namesake)
                share_rotary_order(weight, weight->namesake);
        for (size_t name_count = 1; name_count <= MOST_STANDARD_NAMES; name_count++)
            translate(other, standard, name_count);
    }
    for (struct weight *weight = a->weights; weight < end; weight++)
        if (weight->elements && weight->namesake && weight->namesake->elements == weight->elements)
            weight->home = weight->namesake;
}

static struct pairing pairing_at_home(struct weight *weight)
{
    struct weight *home = weight->home;
    struct pairing pairing = {.a = whole_part(weight), .b = whole_part(home)};
    if (home->elements != weight->elements) {
        struct cut_axis cut = {
            .weight = home, .blocks = 1, .length = home->dims[0], .across = weight->elements};
        pairing.b = slice_of(&cut, 0, weight->home_block, 1);
    }
    pairing_keep_order(&pairing);
    return pairing;
}

static bool is_scale_of_norm(const struct weight *weight)
{
    return weight->hints.use.op == LAYER_NORM && weight->hints.use.kind == USE_SCALE;
}

static double plus_one(double value)
{
    return value + 1;
}

static double minus_one(double value)
{
    return value - 1;
}

static double minus_exp(double value)
{
    return -exp(value);
}

static double log_of_minus(double value)
{
    return log(-value);
}

static const struct change adding_one = {
    .apply = plus_one,
    .text = "with 1 added",
    .advice = "B's architecture does not add the 1 that A's code does; add it"};
static const struct change taking_one_off = {
    .apply = minus_one,
    .text = "with 1 taken off",
    .advice = "A has the 1 in it that B's code adds; take it off"};
static const struct change into_decay = {
    .apply = minus_exp,
    .text = "into minus its exp",
    .advice = "llama.cpp takes the decay, and not its logarithm; store -exp(A_log)"};
static const struct change out_of_decay = {
    .apply = log_of_minus,
    .text = "into the log of minus it",
    .advice = "B's code takes the logarithm of the decay; store log(-A)"};

/* A copy that has kept the standard names has kept the values that go with them. */
const struct change *change_at_home(const struct weight *weight)
{
    struct span own = weight->hints.site.name;
    struct span other = weight->home->hints.site.name;
    if (is_log_of_decay(own) != is_log_of_decay(other))
        return is_log_of_decay(own) ? &into_decay : &out_of_decay;
    if (!is_scale_of_norm(weight) ||
        (!standard_names_of(own).count && !standard_names_of(other).count))
        return NULL;
    bool has_one = weight->hints.conversion.adds_one_to_norms;
    if (has_one == weight->home->hints.conversion.adds_one_to_norms)
        return NULL;
    return has_one ? &taking_one_off : &adding_one;
}

/* How far the converter's rounding may move the result of the change. */
static double bound_of_change(const struct weight *weight, const struct change *change,
                              double value)
{
    struct rounding rounding = weight_rounding(change == &out_of_decay ? weight->home : weight);
    if (rounding.relative > COARSEST_ARITHMETIC)
        rounding.relative = FLOAT32_ROUNDING;
    /* The relative error of an exp is the absolute error of its logarithm. */
    if (change == &out_of_decay)
        return rounding.relative;
    double result = fabs(change->apply(value));
    return rounding_at(rounding, change == &into_decay ? result : MAX(fabs(value), result));
}

/* Compares the changed weight with its home. Settles it if that passes, or in any case. */
static void pair_changed(struct weight *weight, const struct change *change, bool in_any_case)
{
    AUTO(buffer_free) struct buffer reals = {0};
    if (!weight_hold(weight))
        return;
    for (uint64_t i = 0; i < weight->elements; i++) {
        double value = weight->held[i].value;
        struct real result = {.value = change->apply(value),
                              .bound = bound_of_change(weight, change, value)};
        BUFFER_PUSH(&reals, result);
    }
    if (!workspace_buffer_ok(weight->work, &reals))
        return;
    struct weight results =
        weight_computed(weight->work, BUFFER_ITEMS(&reals, struct real), weight->elements);
    struct pairing pairing = pairing_at_home(weight);
    pairing.a = whole_part(&results);
    bool agrees = pairing_confirm_now(&pairing);
    if (!pairing.deviation.compared || (!agrees && !in_any_case))
        return;
    struct finding finding = finding_of(&pairing, 1, weight);
    finding.verdict = MAX(finding.verdict, VERDICT_FOLDED);
    finding.fold = change->text;
    pairing.a = whole_part(weight);
    settle_pairings(finding, &pairing, 1);
}

/* Compares the weight with its home, in the order that it has. Settles it if that passes, or in any
 * case. */
static void pair_as_it_is(struct weight *weight, bool in_any_case)
{
    struct pairing pairing = pairing_at_home(weight);
    bool has_same_shape =
        memcmp(part_grid(&pairing.b).dims, weight->dims, sizeof weight->dims) == 0;
    bool agrees = pairing_confirm_now(&pairing);
    if (pairing.deviation.compared && (agrees ? has_same_shape : in_any_case))
        settle_pairing(&pairing);
}

static void settle_unreadable(struct weight *weight, struct weight *home)
{
    struct finding finding = {.verdict = VERDICT_UNKNOWN,
                              .reason = "smfs cannot decode what B has in its place"};
    bool is_damaged = tensor_is_damaged(home->tensor);
    settle(weight, finding, &home, is_damaged ? 1 : 0);
}

/* Settles the weight, or lists a pairing to confirm, or leaves it to the search. */
static void look_at_home(struct weight *weight, struct buffer *list)
{
    const struct change *change = change_at_home(weight);
    if (change) {
        pair_changed(weight, change, false);
        return;
    }
    if (needs_regrouping(weight) && pair_regrouped(weight))
        return;
    struct pairing pairing = pairing_at_home(weight);
    if (pairing_liken(&pairing, (struct channel_counts){0}) > 0)
        BUFFER_PUSH(list, pairing);
    else if (pairing_has_blocks(&pairing))
        pair_as_it_is(weight, false); /* with one or two bits, a sample may look unrelated */
}

void pair_at_home(struct model_side *a, struct model_side *b)
{
    AUTO(buffer_free) struct buffer list = {0};
    struct workspace *work = a->work;
    for (size_t i = 0; i < a->count && workspace_spend(work, 1); i++) {
        struct weight *weight = &a->weights[i];
        if (!weight_is_open(weight))
            continue;
        if (has_standard_names(b) && weight->namesake && weight->namesake->fault)
            settle_unreadable(weight, weight->namesake);
        else if (weight->home)
            look_at_home(weight, &list);
    }
    size_t count = pairings_confirm(work, &list);
    const struct pairing *pairings = BUFFER_ITEMS(&list, struct pairing);
    /* Matrices are alike only if one came from the other, but the scales of most norms are. */
    for (size_t i = 0; i < count; i++)
        if (pairings[i].deviation.compared &&
            (!pairings[i].deviation.differing || pairings[i].a.weight->rank > 1))
            settle_pairing(&pairings[i]);
}

/* Of an architecture that smfs does not know, the converter may add 1 too. */
static void try_shift_of_unknown(struct weight *weight)
{
    struct conversion_facts conversion = weight->home->hints.conversion;
    if (!is_scale_of_norm(weight) || !conversion.has_standard_names || conversion.rotary_order)
        return;
    pair_changed(weight, &adding_one, false);
    if (!weight_is_open(weight))
        weight->finding.question = "smfs does not know whether B's architecture needs that";
}

void explain_by_home(struct model_side *a, struct model_side *b)
{
    struct finding derived = {.verdict = VERDICT_FOLDED,
                              .reason = "it follows from the config, and B leaves it out"};
    for (struct weight *weight = a->weights; weight < a->weights + a->count; weight++) {
        if (weight_is_open(weight) && has_standard_names(b) &&
            is_derived_buffer(weight->hints.site.name))
            settle(weight, derived, NULL, 0);
        if (!weight_is_open(weight) || !weight->home)
            continue;
        const struct change *change = change_at_home(weight);
        if (change)
            pair_changed(weight, change, true);
        else
            try_shift_of_unknown(weight);
        if (weight_is_open(weight))
            pair_as_it_is(weight, true);
    }
}
