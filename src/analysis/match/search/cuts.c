/* Weights that were split, joined or both: fused QKV, recurrent gates, and their summed biases. */
#include "analysis/match/steps.h"

#include "analysis/match/search/slices.h"
#include "analysis/match/settle.h"
#include "base/limits.h"

struct parts_found {
    struct pairing pairings[LIMIT_MATCH_PARTS];
    size_t count;
    size_t lost; /* parts besides these, which are nowhere */
    struct finding finding;
};

struct cutting {
    struct model_side *to;
    struct part_index slices;
    struct buffer sizes;       /* of the open weights of `to` */
    bool is_lenient;           /* parts may differ, or be lost */
    const struct weight *like; /* has the type in which the weight that is cut was stored */
    struct parts_found trial;
    struct parts_found best;
};

static void cutting_free(struct cutting *cutting)
{
    index_free(&cutting->slices);
    buffer_free(&cutting->sizes);
}

static void trial_begin(struct cutting *cutting)
{
    cutting->trial.count = 0;
    cutting->trial.lost = 0;
}

/* Adds the part to the trial if the index has its equal. */
static bool find_equal(struct cutting *cutting, struct part_index *index, struct part part)
{
    struct counterpart found;
    if (cutting->trial.count == LIMIT_MATCH_PARTS || !index_find(index, &part, &found))
        return false;
    index_take(index, found.entry);
    cutting->trial.pairings[cutting->trial.count++] = found.pairing;
    return true;
}

/* Adds the part to the trial if the index has something much like it. */
static bool find_alike(struct cutting *cutting, struct part_index *index, struct part part)
{
    struct counterpart found;
    if (cutting->trial.count == LIMIT_MATCH_PARTS || index_liken(index, &part, &found) == 0)
        return false;
    if (!pairing_confirm_now(&found.pairing) && !found.pairing.deviation.compared)
        return false;
    cutting->trial.pairings[cutting->trial.count++] = found.pairing;
    return true;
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
    if (!host || found->count == 1 ||
        (host->hints.site.interleaves_heads &&
         host->elements > found->pairings->a.weight->elements))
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

/* The length of the largest whole weight that is a slice from `start` on; or 0. */
static uint64_t find_largest_slice(struct cutting *cutting, const struct cut_axis *cut,
                                   uint64_t start)
{
    const uint64_t *sizes = BUFFER_ITEMS(&cutting->sizes, uint64_t);
    for (size_t i = BUFFER_COUNT(&cutting->sizes, uint64_t); i > 0; i--) {
        uint64_t length = sizes[i - 1] / cut->across;
        if (sizes[i - 1] % cut->across || length >= cut->length || length > cut->length - start)
            continue;
        if (find_equal(cutting, &cutting->to->index, slice_of(cut, 0, start, length)))
            return length;
    }
    return 0;
}

/* Cuts into whole weights of any sizes. */
static bool try_uneven_cut(struct cutting *cutting, const struct cut_axis *cut)
{
    trial_begin(cutting);
    for (uint64_t start = 0; start < cut->length;) {
        uint64_t length = find_largest_slice(cutting, cut, start);
        if (!length)
            return false;
        start += length;
    }
    return weigh_trial(cutting);
}

static bool try_equal_cut(struct cutting *cutting, const struct cut_axis *cut, uint64_t parts)
{
    struct part_index *wholes = &cutting->to->index;
    struct part absent[LIMIT_MATCH_PARTS];
    size_t absent_count = 0;
    size_t telling = 0;
    uint64_t length = cut->length / parts;
    trial_begin(cutting);
    if (cut->length % parts || length * cut->across < 2)
        return false;
    for (uint64_t n = 0; n < cut->blocks * parts; n++) {
        struct part part = slice_of(cut, n / parts, n % parts * length, length);
        if (find_equal(cutting, &cutting->slices, part) || find_equal(cutting, wholes, part))
            telling += part_varies(&part);
        else if (cutting->is_lenient)
            absent[absent_count++] = part;
        else
            return false;
    }
    if (absent_count > telling)
        return false;
    for (size_t i = 0; i < absent_count; i++)
        if (!find_alike(cutting, &cutting->slices, absent[i]) &&
            !find_alike(cutting, wholes, absent[i]))
            cutting->trial.lost++;
    return weigh_trial(cutting);
}

/* Leaves the outcome in `best`. */
static bool try_uncut(struct cutting *cutting, struct weight *weight)
{
    struct part whole = whole_part(weight);
    trial_begin(cutting);
    bool is_found = cutting->is_lenient ? find_alike(cutting, &cutting->slices, whole)
                                        : find_equal(cutting, &cutting->slices, whole);
    /* No earlier step has looked for a computed weight among the whole ones. */
    if (!is_found && !weight->tensor)
        is_found = find_equal(cutting, &cutting->to->index, whole);
    return is_found && weigh_trial(cutting);
}

/* Tries every cut of the weight, and leaves the outcome in `best`. */
static bool find_parts(struct cutting *cutting, struct weight *weight, const struct weight *like)
{
    cutting->like = like;
    cutting->best.finding.verdict = VERDICT_MISSING;
    cutting->best.lost = 0;
    if (try_uncut(cutting, weight))
        return true;
    for (struct cut_axis cut = {.weight = weight}; next_cut_axis(&cut);)
        if (cut.blocks == 1 && try_uneven_cut(cutting, &cut))
            return true;
    for (struct cut_axis cut = {.weight = weight}; next_cut_axis(&cut);)
        for (size_t i = 0; i < COUNT_OF(EQUAL_CUTS); i++)
            if (try_equal_cut(cutting, &cut, EQUAL_CUTS[i]))
                return true;
    return cutting->best.finding.verdict != VERDICT_MISSING;
}

/* A weight with a few wrong elements also has parts that agree, each in its old place. */
static bool is_nearly_whole(struct cutting *cutting, struct weight *weight)
{
    const struct parts_found *best = &cutting->best;
    struct part whole = whole_part(weight);
    struct counterpart found;
    for (size_t i = 0; i < best->count; i++)
        if (best->pairings[i].b.weight->elements != weight->elements)
            return false;
    if (index_liken(&cutting->to->index, &whole, &found) == 0)
        return false;
    if (pairing_confirm_now(&found.pairing))
        return false;
    uint64_t wrong_if_cut =
        best->finding.deviation.differing + best->lost * best->pairings->a.elements;
    return found.pairing.deviation.differing <= wrong_if_cut;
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
        bool was_not_cut =
            differs ? is_nearly_whole(cutting, weight) : hides_a_change(cutting, weight);
        if (!was_not_cut)
            settle_pairings(cutting->best.finding, cutting->best.pairings, cutting->best.count);
    }
}

static bool may_be_summed(struct weight *weight)
{
    enum job job = weight->hints.job;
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

static struct real real_sum(struct real a, struct real b)
{
    return (struct real){.value = a.value + b.value, .bound = 2 * (a.bound + b.bound)};
}

/* PyTorch and ONNX give a recurrent layer two biases, and Keras keeps their sum. The terms may be
 * the same weight. */
static void try_sum(struct cutting *cutting, struct weight *terms[2], const struct real *reals,
                    uint64_t count)
{
    struct weight sum = weight_computed(terms[0]->work, reals, count);
    if (!find_parts(cutting, &sum, terms[0]) || !verdict_passes(cutting->best.finding.verdict))
        return;
    /* A weight of A passes when a sum is found in it, so the sum has to be all of it. */
    if (!cutting->to->is_b && !fill_their_hosts(&cutting->best))
        return;
    struct weight *hosts[LIMIT_MATCH_PARTS];
    struct finding finding = cutting->best.finding;
    finding.verdict = VERDICT_FOLDED;
    finding.how |= HOW_JOINED;
    for (size_t i = 0; i < cutting->best.count; i++)
        hosts[i] = cutting->best.pairings[i].b.weight;
    for (int i = 0; i < 2; i++) {
        finding.fold = terms[0] == terms[1]
                           ? "its two biases added up"
                           : workspace_printf(sum.work, "added to %s", terms[1 - i]->path.data);
        settle(terms[i], finding, hosts, cutting->best.count);
    }
    for (size_t i = 0; i < cutting->best.count; i++)
        claim(hosts[i], finding, terms, 2);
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
            uint64_t cost = fits ? 8 + items[i]->elements / 32 : cost_of_skipping(j);
            if (!workspace_spend(from->work, cost))
                return;
            if (!fits)
                continue;
            for (uint64_t n = 0; n < items[i]->elements; n++)
                reals[n] = real_sum(items[i]->held[n], items[j]->held[n]);
            try_sum(cutting, (struct weight *[]){items[i], items[j]}, reals, items[i]->elements);
        }
    }
    workspace_buffer_ok(from->work, &vectors);
    workspace_buffer_ok(from->work, &sum);
}

/* ONNX has the two end to end, in a row for each direction. */
static void sum_halves(struct cutting *cutting, struct model_side *from)
{
    AUTO(buffer_free) struct buffer sum = {0};
    for (struct weight *weight = from->weights; weight < from->weights + from->count; weight++) {
        struct axes axes = weight->hints.use.axes;
        bool is_paired =
            axes.count == 2 && (axes.of[1] == AXIS_PAIRED_GATES || axes.of[1] == AXIS_PAIRED_OUT);
        if (!is_paired || !weight_is_open(weight) || !weight->elements ||
            weight->tensor->shape.dims[1] % 2 || !weight_hold(weight))
            continue;
        uint64_t half = (uint64_t)weight->tensor->shape.dims[1] / 2;
        sum.size = 0;
        for (uint64_t i = 0; i < weight->elements / 2; i++) {
            const struct real *first = &weight->held[i / half * 2 * half + i % half];
            struct real real = real_sum(first[0], first[half]);
            BUFFER_PUSH(&sum, real);
        }
        if (workspace_buffer_ok(from->work, &sum))
            try_sum(cutting, (struct weight *[]){weight, weight}, BUFFER_ITEMS(&sum, struct real),
                    weight->elements / 2);
    }
}

static void cutting_start(struct cutting *cutting, struct model_side *from, struct model_side *to)
{
    cutting->to = to;
    open_sizes(to, &cutting->sizes);
    index_slices(&cutting->slices, from, to);
}

void pair_cuts(struct model_side *from, struct model_side *to)
{
    AUTO(cutting_free) struct cutting cutting = {0};
    cutting_start(&cutting, from, to);
    if (!from->is_b)
        cut_each(&cutting, from);
    sum_halves(&cutting, from);
    sum_pairs(&cutting, from);
}

void explain_by_cuts(struct model_side *a, struct model_side *b)
{
    AUTO(cutting_free) struct cutting cutting = {.is_lenient = true};
    cutting_start(&cutting, a, b);
    cut_each(&cutting, a);
}
