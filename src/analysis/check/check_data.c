#include "analysis/check/check_data.h"

#include "analysis/check/check_files.h"
#include "base/escape.h"
#include "base/thread.h"
#include "model/inner_weights.h"
#include "model/names/labels.h"
#include "tensor/not_finite.h"
#include "tensor/statistics.h"

#include <inttypes.h>

struct outcome {
    const struct fault *fault;
    struct not_finite counts;
};

struct verifier {
    const struct model *model;
    const struct tensor_set *set;
    const struct tensor_label *labels; /* NULL if they are damaged, and for inner constants */
    struct work_done *work;
    pthread_mutex_t lock;
    struct arena arena;
    struct outcome *outcomes; /* by tensor */
};

static void verifier_free(struct verifier *verifier)
{
    arena_free(&verifier->arena);
}

/* A sparse or broadcast tensor of a few stored bytes may stand for terabytes. */
static bool is_too_large_to_count(const struct tensor *tensor)
{
    return !tensor->storage->count_repeats &&
           tensor->elements > MAX(GIB, KIB * tensor_cost(tensor));
}

/* A scalar in a graph is an operand, such as the minus infinity of a mask. */
static bool should_be_finite(const struct verifier *verifier, const struct tensor *tensor)
{
    enum dtype_kind kind = tensor_dtype(tensor)->kind;
    return (kind == KIND_FLOAT || kind == KIND_COMPLEX) && !is_too_large_to_count(tensor) &&
           (tensor->shape.rank || !verifier->model->tensors_are_constants) &&
           (!verifier->labels || verifier->labels[tensor_number(tensor)].role == ROLE_WEIGHT);
}

/* Counting reads it through. A storage with checks of its own has then seen every byte, and only
 * gives its verdict, which names the tensor. */
static bool verify_and_count(const struct tensor *tensor, atomic_uint_least64_t *progress,
                             struct not_finite *counts, struct error *error)
{
    if (count_not_finite(tensor, progress, counts, error))
        return !tensor->storage->verify || tensor_verify(tensor, NULL, error);
    struct error unnamed = *error;
    if (tensor_verify(tensor, NULL, error)) {
        *error = unnamed;
        tensor_blame(tensor, error);
    }
    return false;
}

/* A graph uses infinity on purpose: alone as a bound, and among zeros as a mask of attention.
 * So do the thresholds of trees, which are among the inner constants. */
static bool excuse_operand(const struct verifier *verifier, const struct tensor *tensor,
                           struct not_finite *counts, struct error *error)
{
    const struct model *model = verifier->model;
    struct statistics figures;
    if (!model_holds_constants(model) || counts->nan || !counts->inf ||
        !dtype_is_real_number(tensor_dtype(tensor)))
        return true;
    if (!tensor_statistics(tensor, &figures, error))
        return false;
    bool is_mask = tensor->shape.rank > 1 && figures.zeros && figures.zeros == figures.finite;
    if (is_mask || tensor->elements == 1 || is_inner_weight(model, tensor))
        counts->inf = 0;
    return true;
}

static bool verify_tensor(void *context, size_t number, struct error *error)
{
    struct verifier *verifier = context;
    const struct tensor *tensor = &verifier->set->tensors[number];
    struct outcome *outcome = &verifier->outcomes[number];
    atomic_uint_least64_t *progress = &verifier->work->done;
    if (tensor->fault || (should_be_finite(verifier, tensor)
                              ? verify_and_count(tensor, progress, &outcome->counts, error) &&
                                    excuse_operand(verifier, tensor, &outcome->counts, error)
                              : tensor_verify(tensor, progress, error)))
        return true;
    if (error->code == ERROR_IO)
        error->code = ERROR_DAMAGED; /* a bad sector spoils one tensor, like any other damage */
    HOLD(&verifier->lock);
    return (outcome->fault = arena_fault(&verifier->arena, error));
}

static bool warn_not_finite(const struct verifier *verifier, const struct tensor *tensor,
                            const char *path, struct problems *problems, struct error *error)
{
    AUTO(buffer_free) struct buffer text = {0};
    struct not_finite counts = verifier->outcomes[tensor_number(tensor)].counts;
    struct span name = verifier->labels ? verifier->labels[tensor_number(tensor)].name : SPAN("");
    escape(&text, span_of(tensor_file(tensor)), ESCAPE_TERMINAL);
    buffer_printf(&text, ": %s %s holds ", verifier->labels ? "weight" : "tensor",
                  name.size ? show(name).text : path);
    if (counts.nan)
        buffer_printf(&text, "%" PRIu64 " NaN%s", counts.nan, counts.inf ? " and " : "");
    if (counts.inf)
        buffer_printf(&text, "%" PRIu64 " Inf", counts.inf);
    buffer_printf(&text,
                  " in %" PRIu64 " element%s; smtool history finds where a run first had any",
                  tensor->elements, plural(tensor->elements));
    problems_add(problems, (struct problem){SEVERITY_WARNING, PROBLEM_NOT_FINITE,
                                            tensor_file(tensor), path, buffer_text(&text)});
    return buffer_ok(&text, error);
}

static bool note_outcome(const struct verifier *verifier, const struct tensor *tensor,
                         struct findings *findings, struct error *error)
{
    const struct outcome *outcome = &verifier->outcomes[tensor_number(tensor)];
    const struct fault *fault = outcome->fault;
    if (!fault) {
        findings->sound_tensors += !tensor->fault;
        findings->unguarded_tensors += !tensor->fault && !tensor_has_checksum(tensor);
        findings->sound_bytes += tensor_cost(tensor);
    }
    if (!fault && !outcome->counts.nan && !outcome->counts.inf)
        return true;
    const struct tensor_paths *paths = tensor_paths(tensor->set, error);
    if (!paths)
        return false;
    const char *path = path_of_tensor(paths, tensor).data;
    if (!fault)
        return warn_not_finite(verifier, tensor, path, &findings->problems, error);
    problems_add(&findings->problems,
                 (struct problem){SEVERITY_ERROR, problem_of_error(fault->code),
                                  tensor_file(tensor), path, fault->message});
    return true;
}

static bool check_tensors(const struct model *model, const struct tensor_set *set,
                          const struct tensor_label *labels, struct findings *findings,
                          struct error *error)
{
    AUTO(verifier_free)
    struct verifier verifier = {model, set, labels, findings->work, PTHREAD_MUTEX_INITIALIZER};
    if (!(verifier.outcomes = ARENA_NEW(&verifier.arena, struct outcome, set->count, error)))
        return false;
    for (size_t i = 0; i < set->count; i++)
        findings->work->total += tensor_cost(&set->tensors[i]);
    if (!parallel_for(set->count, verify_tensor, &verifier, error))
        return false;
    for (size_t i = 0; i < set->count; i++)
        if (!note_outcome(&verifier, &set->tensors[i], findings, error))
            return false;
    return true;
}

static bool check_own_tensors(const struct model *model, struct findings *findings,
                              struct error *error)
{
    const struct tensor_set *set = model_tensors(model, error);
    /* If there is no set, that is among the model's problems. */
    if (!set)
        return error_is_permanent(error);
    const struct tensor_label *labels = model_labels(model, error);
    return (labels || error_is_permanent(error)) &&
           check_tensors(model, set, labels, findings, error);
}

bool check_data(const struct model *model, struct findings *findings, struct error *error)
{
    const struct tensor_set *inner = inner_constants(model, error);
    findings->are_constants = model->tensors_are_constants;
    return inner && check_own_tensors(model, findings, error) &&
           (!inner->count || check_tensors(model, inner, NULL, findings, error)) &&
           check_files(model, &findings->problems, error);
}
