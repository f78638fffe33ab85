#include "analysis/history/movement.h"

#include "analysis/diff/compare.h"
#include "analysis/diff/drift.h"
#include "base/interrupt.h"
#include "base/thread.h"

#include <math.h>

struct section_result {
    struct drift_sums sums;
    bool differs;
};

/* The versions of one weight that have to be read. Each is compared with the one before. */
struct chain {
    struct weight_state *versions[MOST_OPEN_CHECKPOINTS];
    size_t count;
    size_t widest_element;
    struct sections sections;
    struct section_result *results; /* by section, then version */
    atomic_uint_least64_t *progress;
};

struct chunk {
    const struct tensor *tensor; /* NULL if it holds nothing */
    char *bytes;
};

static bool add_chunk(struct section_result *result, struct chunk before, struct chunk now,
                      uint64_t first, size_t count, struct error *error)
{
    result->differs = result->differs || before.tensor->dtype != now.tensor->dtype ||
                      memcmp(before.bytes, now.bytes, count * now.tensor->element_size) != 0;
    for (size_t at = 0; at < count; at += NUMBERS_PER_BLOCK) {
        struct number_block a = block_in_chunk(before.tensor, before.bytes, first, count, at);
        struct number_block b = block_in_chunk(now.tensor, now.bytes, first, count, at);
        if (!drift_add(&result->sums, &a, &b, error))
            return false;
    }
    return true;
}

/* The other checkpoints are read on, so that one pass finds all that are damaged. */
static bool note_failure(struct open_checkpoint *checkpoint, const struct error *error)
{
    if (error_is_in_files_or_disk(error) && !atomic_exchange(&checkpoint->has_failed, true))
        checkpoint->failure = *error;
    return error_is_in_files_or_disk(error);
}

static bool measure_section(void *context, size_t section, struct error *error)
{
    const struct chain *chain = context;
    uint64_t first = section * chain->sections.length;
    uint64_t end = first + section_length(&chain->sections, section);
    size_t step = chunk_length(chain->widest_element, end - first);
    struct chunk_room even;
    struct chunk_room odd;
    struct section_result results[MOST_OPEN_CHECKPOINTS] = {0};
    for (; first < end; first += step) {
        size_t count = MIN(step, end - first);
        struct chunk before = {0};
        if (!keep_going(error))
            return false;
        for (size_t n = 0; n < chain->count; n++) {
            struct open_checkpoint *checkpoint = chain->versions[n]->checkpoint;
            struct chunk now = {chain->versions[n]->tensor,
                                before.bytes == even.bytes ? odd.bytes : even.bytes};
            size_t size = now.tensor->element_size;
            if (checkpoint->has_failed)
                continue;
            if (tensor_read(now.tensor, first * size, now.bytes, count * size, error) &&
                (checkpoint->is_measured ||
                 add_chunk(&results[n], before.tensor ? before : now, now, first, count, error)))
                before = now;
            else if (!note_failure(checkpoint, error))
                return false;
            *chain->progress += checkpoint->is_measured ? 0 : count * size;
        }
    }
    memcpy(&chain->results[section * chain->count], results, chain->count * sizeof *results);
    return true;
}

static void take_results(const struct chain *chain, size_t version)
{
    struct weight_state *weight = chain->versions[version];
    struct drift_sums sums = {0};
    bool differs = false;
    for (size_t section = 0; section < chain->sections.count; section++) {
        const struct section_result *result = &chain->results[section * chain->count + version];
        drift_merge(&sums, &result->sums);
        differs |= result->differs;
    }
    weight->nan = sums.nan;
    weight->inf = sums.inf;
    weight->l2 = sums.finite + sums.mended ? norm_after(&sums) : NAN;
    weight->drift = weight->is_compared ? drift_of(&sums) : NAN;
    /* Equal integers may stand for other numbers. */
    weight->is_same = weight->is_compared && !differs && !(weight->drift > 0);
}

static void repeat(struct weight_state *weight, const struct weight_state *before)
{
    weight->nan = before->nan;
    weight->inf = before->inf;
    weight->l2 = before->l2;
    weight->drift = isnan(before->l2) ? NAN : 0;
    weight->is_same = true;
}

/* One with the checksum of the version before it is not measured again, but may have rotted. */
static bool verify_repeated(const struct weight_state *weight, atomic_uint_least64_t *progress,
                            struct error *error)
{
    const struct tensor *tensor = weight->tensor;
    if (tensor->set->verification == VERIFY_NEVER || weight->checkpoint->has_failed) {
        *progress += tensor_cost(tensor);
        return true;
    }
    return tensor_verify(tensor, progress, error) || note_failure(weight->checkpoint, error);
}

struct work {
    struct open_checkpoint *const *checkpoints;
    struct buffer firsts; /* a pointer to the first state of each weight */
    atomic_uint_least64_t *progress;
};

static void work_free(struct work *work)
{
    buffer_free(&work->firsts);
}

static bool measure_weight(void *context, size_t number, struct error *error)
{
    const struct work *work = context;
    struct weight_state *first = BUFFER_ITEMS(&work->firsts, struct weight_state *)[number];
    struct chain chain = {.sections = sections_of(first->tensor), .progress = work->progress};
    for (struct weight_state *weight = first; weight; weight = weight->next) {
        if (chain.count && checksums_agree(chain.versions[chain.count - 1]->tensor, weight->tensor))
            continue;
        chain.versions[chain.count++] = weight;
        chain.widest_element = MAX(chain.widest_element, weight->tensor->element_size);
    }
    AUTO(free_pointer)
    struct section_result *results =
        calloc(chain.sections.count * chain.count + 1, sizeof *results);
    chain.results = results;
    if (!results)
        return fail_memory(error);
    if ((chain.count > 1 || !first->checkpoint->is_measured) &&
        !parallel_for(chain.sections.count, measure_section, &chain, error))
        return false;

    if (!first->checkpoint->is_measured)
        take_results(&chain, 0);
    size_t version = 1;
    for (struct weight_state *before = first; before->next; before = before->next) {
        if (version < chain.count && before->next == chain.versions[version]) {
            take_results(&chain, version++);
        } else {
            repeat(before->next, before);
            if (!verify_repeated(before->next, work->progress, error))
                return false;
        }
    }
    return true;
}

bool measure_movement(struct open_checkpoint *const *checkpoints, size_t count,
                      atomic_uint_least64_t *progress, struct error *error)
{
    AUTO(work_free) struct work work = {checkpoints, .progress = progress};
    for (size_t n = 0; n < count; n++) {
        if (!checkpoint_link(n ? checkpoints[n - 1] : NULL, checkpoints[n], error))
            return false;
        for (size_t i = 0; i < checkpoints[n]->count; i++) {
            struct weight_state *weight = &checkpoints[n]->weights[i];
            if (!weight->is_compared)
                buffer_add(&work.firsts, &weight, sizeof(struct weight_state *));
        }
    }
    return buffer_ok(&work.firsts, error) &&
           parallel_for(BUFFER_COUNT(&work.firsts, struct weight_state *), measure_weight, &work,
                        error);
}
