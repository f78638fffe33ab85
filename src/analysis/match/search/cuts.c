/* Weights that were split, joined or both: fused QKV, recurrent gates, and their summed biases. */
#include "analysis/match/steps.h"

#include "analysis/match/naming.h"
#include "analysis/match/search/slices.h"
#include "analysis/match/settle.h"
#include "base/limits.h"

#define CUT_EFFORT 4000000

struct parts_found {
    struct pairing pairings[LIMIT_MATCH_PARTS];
    size_t count;
    size_t lost; /* parts besides these, which are nowhere */
    struct finding finding;
};

struct cutting {
    struct model_side *to;
    struct part_index slices;
    struct buffer sizes; /* of the open weights of `to` */
    bool is_lenient;     /* parts may differ, or be lost */
    const struct weight *like;
    struct parts_found trial;
    struct parts_found best;
};

static void cutting_free(struct cutting *cutting)
{
    index_free(&cutting->slices);
    buffer_free(&cutting->sizes);
}

static bool find_in(struct cutting *cutting, struct part_index *index, struct part part, bool alike)
{
    struct counterpart found;
    if (cutting->trial.count == LIMIT_MATCH_PARTS ||
        !(alike ? index_liken(index, &part, &found) > 0 : index_find(index, &part, &found)))
        return false;
    if (alike && !pairing_confirm_now(&found.pairing) && !found.pairing.deviation.compared)
        return false;
    if (!alike)
        index_take(index, found.entry);
    cutting->trial.pairings[cutting->trial.count++] = found.pairing;
    return true;
}

static bool find_part(struct cutting *cutting, struct part part, bool alike)
{
    return find_in(cutting, &cutting->slices, part, alike) ||
           find_in(cutting, &cutting->to->index, part, alike);
}

/* Parts that stay together in one tensor are gates, or else a mistake. */
static const char *doubt_about(const struct parts_found *found)
{
    const struct weight *host = NULL;
    bool has_others = false;
    bool has_thin_parts = false;
    for (size_t i = 0; i < found->count; i++) {
        const struct pairing *pairing = &found->pairings[i];
        if (!part_varies(&pairing->a))
            continue;
        has_thin_parts |= pairing->a.length == 1;
        if (!host && pairing->b.length &&
            pairing->b.weight->elements >= pairing->a.weight->elements)
            host = pairing->b.weight;
        has_others |= pairing->b.weight != host;
    }
    if (!host || found->count == 1)
        return NULL;
    if (has_others)
        return "its parts are mixed with those of another weight";
    const struct part *part = &found->pairings->a;
    bool are_gates = found->count == 3 || found->count == 4 || part->is_in_block ||
                     (found->count > 4 && part->weight->rank == 1);
    return are_gates && !has_thin_parts ? NULL : "its parts are there, but in another order";
}

/* Keeps the trial if it is the best yet. Returns whether no other need be made. */
static bool weigh_trial(struct cutting *cutting)
{
    struct parts_found *trial = &cutting->trial;
    trial->finding = finding_of(trial->pairings, trial->count, cutting->like);
    const char *doubt = doubt_about(trial);
    if (trial->lost) {
        trial->finding.verdict = VERDICT_DIFFERS;
        trial->finding.how |= HOW_SPLIT;
        trial->finding.reason =
            workspace_printf(cutting->to->work, "nothing in B resembles %zu of its %zu parts",
                             trial->lost, trial->lost + trial->count);
    } else if (doubt && verdict_passes(trial->finding.verdict)) {
        trial->finding.verdict = VERDICT_SUSPECT;
        trial->finding.reason = doubt;
    }
    if (trial->finding.verdict < cutting->best.finding.verdict || trial->lost < cutting->best.lost)
        cutting->best = *trial;
    return verdict_passes(trial->finding.verdict);
}

/* Into whole weights of any sizes, the largest first. */
static bool try_uneven_cut(struct cutting *cutting, const struct cut_axis *cut)
{
    const uint64_t *sizes = BUFFER_ITEMS(&cutting->sizes, uint64_t);
    cutting->trial.count = cutting->trial.lost = 0;
    for (uint64_t start = 0, length = 0; start < cut->length; start += length) {
        bool is_found = false;
        for (size_t i = BUFFER_COUNT(&cutting->sizes, uint64_t); i-- && !is_found;) {
            length = sizes[i] / cut->across;
            is_found =
                sizes[i] % cut->across == 0 && length < cut->length &&
                length <= cut->length - start &&
                find_in(cutting, &cutting->to->index, slice_of(cut, 0, start, length), false);
        }
        if (!is_found)
            return false;
    }
    return weigh_trial(cutting);
}

static bool try_equal_cut(struct cutting *cutting, const struct cut_axis *cut, uint64_t parts)
{
    struct parts_found *trial = &cutting->trial;
    struct part absent[LIMIT_MATCH_PARTS];
    size_t absent_count = 0;
    size_t telling = 0;
    uint64_t length = cut->length / parts;
    trial->count = trial->lost = 0;
    if (cut->length % parts || length * cut->across < 2)
        return false;
    for (uint64_t n = 0; n < cut->blocks * parts; n++) {
        struct part part = slice_of(cut, n / parts, n % parts * length, length);
        if (find_part(cutting, part, false))
            telling += part_varies(&part);
        else if (cutting->is_lenient)
            absent[absent_count++] = part;
        else
            return false;
    }
    if (absent_count > telling)
        return false;
    for (size_t i = 0; i < absent_count; i++)
        trial->lost += !find_part(cutting, absent[i], true);
    return weigh_trial(cutting);
}

/* Leaves the outcome in `best`. */
static bool find_parts(struct cutting *cutting, struct weight *weight, const struct weight *like)
{
    struct part whole = whole_part(weight);
    cutting->like = like;
    cutting->best.finding.verdict = VERDICT_MISSING;
    cutting->trial.count = cutting->trial.lost = cutting->best.lost = 0;
    if ((find_in(cutting, &cutting->slices, whole, cutting->is_lenient) ||
         (!weight->tensor && find_in(cutting, &cutting->to->index, whole, false))) &&
        weigh_trial(cutting))
        return true;
    for (struct cut_axis cut = {weight}; next_cut_axis(&cut);)
        if (cut.blocks == 1 && try_uneven_cut(cutting, &cut))
            return true;
    for (struct cut_axis cut = {weight}; next_cut_axis(&cut);)
        for (size_t i = 0; i < COUNT_OF(EQUAL_CUTS); i++)
            if (try_equal_cut(cutting, &cut, EQUAL_CUTS[i]))
                return true;
    return cutting->best.finding.verdict != VERDICT_MISSING;
}

/* A weight with a few wrong elements also has parts that agree, each in its old place. */
static bool is_nearly_whole(struct cutting *cutting, struct weight *weight)
{
    struct part whole = whole_part(weight);
    struct counterpart found;
    bool stays = true;
    for (size_t i = 0; i < cutting->best.count; i++)
        stays &= cutting->best.pairings[i].b.weight->elements == weight->elements;
    return stays && index_liken(&cutting->to->index, &whole, &found) > 0 &&
           !pairing_confirm_now(&found.pairing) &&
           found.pairing.deviation.differing <=
               cutting->best.finding.deviation.differing +
                   cutting->best.lost * cutting->best.pairings->a.elements;
}

/* A run of zeros is found wherever there is another, even if its own place has a wrong element. */
static bool hides_a_change(struct cutting *cutting, struct weight *weight)
{
    struct part whole = whole_part(weight);
    struct counterpart found;
    bool has_runs = false;
    for (size_t i = 0; i < cutting->best.count; i++)
        has_runs |= !part_varies(&cutting->best.pairings[i].a);
    return has_runs && index_find_near_copy(&cutting->to->index, &whole, &found);
}

static void cut_each(struct cutting *cutting, struct model_side *from)
{
    for (size_t i = 0; i < from->count && workspace_spend(from->work, 1); i++) {
        struct weight *weight = &from->weights[i];
        if (!weight_is_open(weight) || weight->is_close || !find_parts(cutting, weight, weight))
            continue;
        bool differs = cutting->best.finding.verdict == VERDICT_DIFFERS;
        if (!(differs ? is_nearly_whole : hides_a_change)(cutting, weight))
            settle_pairings(cutting->best.finding, cutting->best.pairings, cutting->best.count);
    }
}

static bool may_be_summed(struct weight *weight)
{
    enum job job = naming_of(weight->path).job;
    return weight_is_open(weight) && weight->is_weight && weight->rank == 1 &&
           (job == JOB_UNKNOWN || job == JOB_BIAS) && weight_hold(weight);
}

/* Whether the parts leave out nothing of the weights in which they lie. */
static bool fill_their_hosts(const struct parts_found *found)
{
    const struct pairing *end = found->pairings + found->count;
    for (const struct pairing *one = found->pairings; one < end; one++) {
        uint64_t filled = 0;
        for (const struct pairing *other = found->pairings; other < end; other++) {
            if (other->b.weight != one->b.weight)
                continue;
            if (other != one && (other->b.offset == one->b.offset || other->b.axis != one->b.axis ||
                                 other->b.is_in_block != one->b.is_in_block))
                return false;
            filled += other->b.elements;
        }
        if (filled != one->b.weight->elements)
            return false;
    }
    return true;
}

/* PyTorch and ONNX give a recurrent layer two biases, and Keras keeps their sum. */
static bool try_sum(struct cutting *cutting, struct weight *terms[2], struct real *reals)
{
    for (uint64_t i = 0; i < terms[0]->elements; i++) {
        struct real a = terms[0]->held[i];
        struct real b = terms[1]->held[i];
        reals[i] = (struct real){a.value + b.value, 2 * (a.bound + b.bound)};
    }
    struct weight sum = weight_computed(terms[0]->work, reals, terms[0]->elements);
    /* The weights of A get the verdict of what is found in them. */
    bool judges_hosts = !cutting->to->is_b;
    if (!find_parts(cutting, &sum, terms[0]) || !verdict_passes(cutting->best.finding.verdict) ||
        (judges_hosts && !fill_their_hosts(&cutting->best)))
        return false;
    struct weight *hosts[LIMIT_MATCH_PARTS];
    struct finding finding = cutting->best.finding;
    finding.verdict = VERDICT_FOLDED;
    finding.how |= HOW_JOINED;
    for (size_t i = 0; i < cutting->best.count; i++)
        hosts[i] = cutting->best.pairings[i].b.weight;
    for (int i = 0; i < 2; i++) {
        finding.fold = workspace_printf(sum.work, "added to %s", terms[!i]->path.data);
        settle(terms[i], finding, hosts, cutting->best.count);
    }
    for (size_t i = 0; i < cutting->best.count; i++)
        claim(hosts[i], finding, terms, 2);
    return true;
}

static void sum_pairs(struct cutting *cutting, struct model_side *from)
{
    AUTO(buffer_free) struct buffer vectors = {0};
    AUTO(buffer_free) struct buffer sum = {0};
    for (struct weight *weight = from->weights; weight < from->weights + from->count; weight++)
        if (may_be_summed(weight))
            buffer_add(&vectors, &weight, sizeof(struct weight *));
    struct weight **items = BUFFER_ITEMS(&vectors, struct weight *);
    size_t count = BUFFER_COUNT(&vectors, struct weight *);
    for (size_t i = 0; i < count; i++) {
        struct real *reals = (void *)buffer_room(&sum, items[i]->elements * sizeof *reals);
        for (size_t j = i + 1; reals && j < count && weight_is_open(items[i]); j++) {
            bool fits = items[j]->elements == items[i]->elements && weight_is_open(items[j]);
            if (!workspace_spend(from->work, fits ? 8 + items[i]->elements / 32 : j % 16 == 0))
                return;
            if (fits)
                try_sum(cutting, (struct weight *[]){items[i], items[j]}, reals);
        }
    }
    workspace_buffer_ok(from->work, &vectors);
    workspace_buffer_ok(from->work, &sum);
}

static bool cutting_start(struct cutting *cutting, struct model_side *from, struct model_side *to)
{
    cutting->to = to;
    step_begin(from, to, CUT_EFFORT);
    open_sizes(to, &cutting->sizes);
    return index_slices(&cutting->slices, from, to);
}

bool pair_cuts(struct model_side *from, struct model_side *to)
{
    AUTO(cutting_free) struct cutting cutting = {0};
    bool is_complete = cutting_start(&cutting, from, to);
    if (!from->is_b)
        cut_each(&cutting, from);
    sum_pairs(&cutting, from);
    return is_complete && from->work->effort;
}

void explain_by_cuts(struct model_side *a, struct model_side *b)
{
    AUTO(cutting_free) struct cutting cutting = {.is_lenient = true};
    cutting_start(&cutting, a, b);
    cut_each(&cutting, a);
}
