#include "view/summary.h"

#include "model/ties.h"

static void count_in(struct tally *tally, const struct tensor *tensor, bool is_tied)
{
    tally->tensors++;
    tally->elements = add_elements(tally->elements, tensor->elements);
    if (is_tied)
        tally->tied_elements = MIN(tally->tied_elements + tensor->elements, tally->elements);
}

/* Types that this release does not know share one line, however many a file makes up. */
static struct tally *tally_for(struct buffer *tallies, uint32_t dtype)
{
    struct tally *all = BUFFER_ITEMS(tallies, struct tally);
    size_t count = BUFFER_COUNT(tallies, struct tally);
    for (size_t i = 0; i < count; i++)
        if (dtype_of(all[i].dtype) == dtype_of(dtype))
            return &all[i];
    struct tally fresh = {dtype};
    BUFFER_PUSH(tallies, fresh);
    return tallies->failed ? NULL : BUFFER_ITEMS(tallies, struct tally) + count;
}

static int most_elements_first(const void *a, const void *b)
{
    const struct tally *first = a;
    const struct tally *second = b;
    return first->elements != second->elements ? ORDER(second->elements, first->elements)
                                               : ORDER(first->dtype, second->dtype);
}

static void *summarise(const void *model, struct arena *arena, struct error *error)
{
    struct summary *summary = ARENA_NEW(arena, struct summary, 1, error);
    if (!summary || !(summary->problems = model_problems(model, error)))
        return NULL;
    const struct tensor *const *ties = model_ties(model, error);
    const struct tensor_label *labels = ties ? model_labels_for_display(model, error) : NULL;
    const struct tensor_set *set = labels ? model_tensors(model, error) : NULL;
    if (!set)
        return error_is_in_files(error) ? summary : NULL; /* it is among the problems */
    summary->tensor_count = set->count;
    for (size_t i = 0; i < set->count; i++) {
        summary->partitioned_count += set->tensors[i].partitions > 1;
        summary->quantized_count += tensor_can_be_dequantized(&set->tensors[i]);
        summary->tied_count += ties[i] != NULL;
    }
    for (enum role role = 0; role < ROLE_COUNT; role++) {
        AUTO(buffer_free) struct buffer tallies = {0};
        for (size_t i = 0; i < set->count; i++) {
            struct tally *tally =
                labels[i].role == role ? tally_for(&tallies, set->tensors[i].dtype) : NULL;
            if (tally) {
                count_in(tally, &set->tensors[i], ties[i]);
                count_in(&summary->roles[role].total, &set->tensors[i], ties[i]);
            }
        }
        summary->roles[role].dtype_count = BUFFER_COUNT(&tallies, struct tally);
        sort_items(tallies.data, summary->roles[role].dtype_count, sizeof(struct tally),
                   most_elements_first);
        if (!(summary->roles[role].by_dtype = arena_adopt(arena, &tallies, error)))
            return NULL;
    }
    return summary;
}

const struct summary *model_summary(const struct model *model, struct error *error)
{
    return memo_get(model->memo, summarise, model, error);
}
