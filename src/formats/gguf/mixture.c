#include "formats/gguf/mixture.h"

#define FEWEST_MATRICES 3 /* in a part that is judged, since one or two may have their own type */

uint32_t most_used(const double elements[DTYPE_COUNT])
{
    uint32_t most = 0;
    for (uint32_t dtype = 0; dtype < DTYPE_COUNT; dtype++)
        if (elements[dtype] > elements[most])
            most = dtype;
    return most;
}

static void add_tensors(struct mixture *mixture, const struct tensor *tensors, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct tensor *tensor = &tensors[i];
        if (tensor->shape.rank < 2 || tensor->dtype >= DTYPE_COUNT)
            continue;
        mixture->is_used[tensor->dtype] = true;
        if (!span_starts_with(tensor->key, "blk."))
            continue;
        mixture->in_layers[tensor->dtype] += (double)tensor->elements;
        mixture->layer_matrices++;
    }
}

void mixture_add_part(struct mixture *earlier, const char *path, const struct tensor *tensors,
                      size_t count, struct problems *problems)
{
    struct mixture part = {0};
    add_tensors(&part, tensors, count);
    uint32_t before = most_used(earlier->in_layers);
    uint32_t here = most_used(part.in_layers);
    bool is_foreign = before && here && !part.is_used[before] && !earlier->is_used[here];
    if (is_foreign && part.layer_matrices >= FEWEST_MATRICES)
        problems_report(problems, SEVERITY_WARNING, PROBLEM_DIFFERENT_SAVES, path,
                        "%s is mostly %s and the parts before it %s, and neither has the other's "
                        "type, so they probably come from two quantizations; copy all the parts of "
                        "one split",
                        path, dtype_of(here)->name, dtype_of(before)->name);
    add_tensors(earlier, tensors, count);
}
