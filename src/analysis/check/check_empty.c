#include "analysis/check/check_empty.h"

#include "base/escape.h"
#include "model/layers.h"
#include "model/names/labels.h"

/* A trainer that partitions its weights leaves this in place of each that was not gathered. */
static bool is_placeholder(const struct tensor *tensor)
{
    return tensor->shape.rank == 1 && tensor->shape.dims[0] == 0;
}

/* Sound models have an empty tensor or two as well, such as one that only tells the device. */
static bool is_named_as_matrix(struct span name)
{
    struct span word = span_after_last(span_after_last(name, '/'), '.');
    return span_among(word, WORDS("weight", "kernel"));
}

static void check_placeholders(const struct tensor_set *set, const struct tensor_label *labels,
                               struct problems *problems)
{
    const struct tensor *first = NULL;
    size_t weights = 0;
    size_t empty = 0;
    bool has_empty_matrix = false;
    for (size_t i = 0; i < set->count; i++) {
        weights += labels[i].role == ROLE_WEIGHT;
        if (labels[i].role != ROLE_WEIGHT || !is_placeholder(&set->tensors[i]))
            continue;
        first = first ? first : &set->tensors[i];
        empty++;
        has_empty_matrix |= is_named_as_matrix(labels[i].name);
    }
    if (first && (has_empty_matrix || empty == weights))
        problems_report(problems, SEVERITY_WARNING, PROBLEM_EMPTY_WEIGHTS, set->path,
                        "%s: %zu of %zu weights have the shape [0], such as %s, as when ZeRO-3 or "
                        "FSDP saves without gathering them; gather them and save again",
                        set->path, empty, weights, show(first->key).text);
}

static bool holds_trained_state(const struct tensor_set *set, const struct tensor_label *labels)
{
    for (size_t i = 0; i < set->count; i++)
        if (labels[i].role != ROLE_OTHER)
            return true;
    return false;
}

bool check_empty(const struct model *model, struct problems *problems, struct error *error)
{
    const struct tensor_set *set = model_tensors(model, error);
    const struct tensor_label *labels = set ? model_labels(model, error) : NULL;
    const struct layers *layers = labels ? model_layers(model, error) : NULL;
    if (!layers)
        return error_is_in_files(error); /* that has been reported */
    /* A graph may compute without any weights, and has empty operands. */
    if (!model->tensors_are_constants && !model->tensors_include_operands)
        check_placeholders(set, labels, problems);
    bool computes = model->graphs.count || layers->count;
    if (!computes && !set->incomplete && !holds_trained_state(set, labels))
        problems_report(problems, SEVERITY_WARNING, PROBLEM_EMPTY_WEIGHTS, set->path,
                        "%s holds no %s; if it was meant to be a model, save it again",
                        model->location.path, set->count ? "weights" : "tensors");
    return true;
}
