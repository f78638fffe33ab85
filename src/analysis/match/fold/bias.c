#include "analysis/match/fold/bias.h"

#include "analysis/match/fold/shift.h"
#include "base/limits.h"

struct bias_search {
    struct folding *folding;
    struct fold *fold;
    bool is_lenient;      /* the folded bias may differ, or be lost */
    struct real *carried; /* for each output, what the shift before the layer adds to it */
    struct real *expected;
    bool mean_is_guessed;
};

/* The vectors that may do a job, the likeliest first. NULL among them stands for none. */
struct choices {
    struct buffer list;
};

static void choices_free(struct choices *choices)
{
    buffer_free(&choices->list);
}

static size_t count_of(const struct choices *choices)
{
    return BUFFER_COUNT(&choices->list, const struct vector *);
}

static const struct vector *choice(const struct choices *choices, size_t n)
{
    return BUFFER_ITEMS(&choices->list, const struct vector *)[n];
}

static void add_choice(struct choices *choices, const struct vector *vector)
{
    buffer_add(&choices->list, &vector, sizeof(const struct vector *));
}

/* Whether the vector may do the job for a layer whose scope it is not in. */
static bool is_stray(const struct vector_group *group, const struct vector *vector, enum job job)
{
    if (vector->job == JOB_UNKNOWN)
        return vector->weight->tensor != NULL;
    if (job != JOB_BIAS || vector->job != JOB_BIAS)
        return false;
    return !vector_named(group, vector->scope, JOB_VARIANCE) &&
           !vector_named(group, vector->scope, JOB_GAMMA);
}

/* The vector that does the job in the owner's scope; or NULL, as the group and the owner may be. */
static const struct vector *named_for(const struct vector_group *group, const struct weight *owner,
                                      enum job job)
{
    if (!group || !owner)
        return NULL;
    const struct vector *named = vector_named(group, owner->hints.scope, job);
    if (!named && job == JOB_BETA)
        named = vector_named(group, owner->hints.scope, JOB_BIAS);
    return named;
}

/* The strays whose names sort nearest to the scope come first. */
static void add_strays(struct choices *choices, const struct vector_group *group, struct span scope,
                       enum job job)
{
    size_t middle = span_lower_bound(scope, group->vectors, group->count, sizeof *group->vectors);
    for (size_t step = 0; step < 2 * group->count; step++) {
        size_t at = step % 2 ? middle - step / 2 - 1 : middle + step / 2;
        if (at < group->count && weight_is_open(group->vectors[at].weight) &&
            is_stray(group, &group->vectors[at], job))
            add_choice(choices, &group->vectors[at]);
    }
}

/* If the owner's scope has a vector for the job, no other is a choice. With `may_stay`, that one
 * may be left out of the fold if B has it by itself. */
static struct choices choices_for(struct bias_search *search, const struct vector_group *group,
                                  const struct weight *owner, enum job job, bool may_stay)
{
    struct choices choices = {0};
    const struct vector *named = named_for(group, owner, job);
    if (named) {
        add_choice(&choices, named);
    } else if (group && owner && !search->is_lenient) {
        add_strays(&choices, group, owner->hints.scope, job);
        workspace_spend(search->folding->work, group->count / 8);
    }
    if (!named || (may_stay && !weight_is_open(named->weight)))
        add_choice(&choices, NULL);
    workspace_buffer_ok(search->folding->work, &choices.list);
    return choices;
}

/* The weight in whose scope the affine's mean and beta are; or NULL. */
static const struct weight *owner_of(const struct affine *affine)
{
    return affine->is_present ? weight_of(norm_anchor(affine->norm)) : NULL;
}

static struct choices shift_choices(struct bias_search *search, enum place place, enum job job)
{
    const struct affine *affine = &search->fold->affines[place];
    bool applies = job != JOB_MEAN || affine->norm.variance;
    bool may_stay = place == BEFORE || !search->fold->kernel->tensor;
    return choices_for(search, affine->group, applies ? owner_of(affine) : NULL, job, may_stay);
}

static bool takes_each_once(const struct fold *fold)
{
    const struct vector *vectors[1 + 4 * PLACES] = {fold->bias};
    size_t count = 1;
    for (const struct affine *affine = fold->affines; affine < fold->affines + PLACES; affine++) {
        vectors[count++] = affine->mean;
        vectors[count++] = affine->beta;
        vectors[count++] = affine->norm.variance;
        vectors[count++] = affine->norm.gamma;
    }
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; vectors[i] && !vectors[i]->is_constant && j < i; j++)
            if (vectors[i] == vectors[j])
                return false;
    return true;
}

static bool look_up_bias(struct bias_search *search)
{
    struct fold *fold = search->fold;
    struct workspace *work = fold->kernel->work;
    struct part_index *index = &search->folding->to->index;
    uint64_t count = fold->outputs.count;
    struct real first = fold_bias_at(fold, search->carried, 0);
    struct real last = fold_bias_at(fold, search->carried, count - 1);
    /* A converter may leave out a bias of zeros. */
    bool is_zero = first.value == 0 && last.value == 0 &&
                   (fold->bias || fold->affines[AFTER].mean || !search->mean_is_guessed);
    if (!is_zero && !search->is_lenient && !index_has_corners(index, work, count, first, last))
        return false;
    if (!takes_each_once(fold))
        return false;
    for (uint64_t channel = 0; channel < count; channel++) {
        search->expected[channel] = fold_bias_at(fold, search->carried, channel);
        is_zero &= search->expected[channel].value == 0;
    }
    struct weight bias = weight_computed(work, search->expected, count);
    struct part part = whole_part(&bias);
    struct counterpart found;
    if (!index_find(index, &part, &found)) {
        if (!search->is_lenient)
            return is_zero;
        if (index_liken(index, &part, &found) == 0)
            return true;
        pairing_confirm_now(&found.pairing);
    }
    index_take(index, found.entry);
    fold->bias_found = found.pairing;
    fold->bias_found.a = (struct part){0};
    return true;
}

static bool choose_after(struct bias_search *search)
{
    struct fold *fold = search->fold;
    struct affine *after = &fold->affines[AFTER];
    const struct weight *owner = fold->kernel->tensor ? fold->kernel : NULL;
    struct vector_group *group = vector_group_of(&search->folding->groups, fold->outputs.count);
    AUTO(choices_free) struct choices means = shift_choices(search, AFTER, JOB_MEAN);
    AUTO(choices_free) struct choices betas = shift_choices(search, AFTER, JOB_BETA);
    AUTO(choices_free)
    struct choices biases = choices_for(search, group, owner, JOB_BIAS, false);
    search->mean_is_guessed = count_of(&means) > 1 && choice(&means, 0)->job == JOB_UNKNOWN;
    for (size_t n = 0; n < count_of(&means) * count_of(&betas) * count_of(&biases); n++) {
        fold->bias = choice(&biases, n % count_of(&biases));
        after->beta = choice(&betas, n / count_of(&biases) % count_of(&betas));
        after->mean = choice(&means, n / count_of(&biases) / count_of(&betas));
        if (!workspace_spend(fold->kernel->work, 1))
            break;
        if (look_up_bias(search))
            return true;
    }
    fold->bias = NULL;
    after->mean = NULL;
    after->beta = NULL;
    return false;
}

static bool choose_outputs(struct bias_search *search)
{
    struct fold *fold = search->fold;
    struct channels choices[MOST_CHANNEL_CHOICES] = {fold->affines[AFTER].scaling.channels};
    bool has_after = fold->affines[AFTER].is_present;
    size_t count = has_after ? 1 : channel_choices(fold->kernel, choices);
    /* A scale on the inputs alone leaves the bias as it is. */
    if (!has_after && !fold_shifts_inputs(fold))
        return true;
    for (size_t i = 0; i < count; i++) {
        fold->outputs = choices[i];
        bool is_input = !has_after && fold->affines[BEFORE].axis == (int)i;
        if (choices[i].count > LIMIT_MATCH_CHANNELS || (search->is_lenient && is_input))
            continue;
        if (!has_after && !index_has_size(&search->folding->to->index, choices[i].count))
            continue;
        AUTO(buffer_free) struct buffer room = {0};
        search->carried = (void *)buffer_room(&room, 2 * choices[i].count * sizeof(struct real));
        if (!search->carried)
            return workspace_buffer_ok(fold->kernel->work, &room);
        search->expected = search->carried + choices[i].count;
        if (fold_carry_shift(fold, NULL, search->carried) && choose_after(search))
            return true;
    }
    return false;
}

static bool choose_before(struct bias_search *search)
{
    struct affine *before = &search->fold->affines[BEFORE];
    AUTO(choices_free) struct choices means = shift_choices(search, BEFORE, JOB_MEAN);
    AUTO(choices_free) struct choices betas = shift_choices(search, BEFORE, JOB_BETA);
    search->fold->bias_found = (struct pairing){0};
    for (size_t n = 0; n < count_of(&means) * count_of(&betas); n++) {
        before->beta = choice(&betas, n % count_of(&betas));
        before->mean = choice(&means, n / count_of(&betas));
        if (!workspace_spend(search->fold->kernel->work, 1))
            break;
        if (takes_each_once(search->fold) && choose_outputs(search))
            return true;
    }
    before->mean = NULL;
    before->beta = NULL;
    return false;
}

bool fold_find_bias(struct folding *folding, struct fold *fold)
{
    return choose_before(&(struct bias_search){.folding = folding, .fold = fold});
}

void fold_liken_bias(struct folding *folding, struct fold *fold)
{
    choose_before(&(struct bias_search){.folding = folding, .fold = fold, .is_lenient = true});
}

void affine_take_named(struct affine *affine)
{
    affine->mean = named_for(affine->group, owner_of(affine), JOB_MEAN);
    affine->beta = named_for(affine->group, owner_of(affine), JOB_BETA);
}

void fold_take_named(struct folding *folding, struct fold *fold)
{
    for (int place = 0; place < PLACES; place++)
        affine_take_named(&fold->affines[place]);
    const struct vector_group *group = vector_group_of(&folding->groups, fold->outputs.count);
    fold->bias = named_for(group, fold->kernel, JOB_BIAS);
}
