#include "tool/check.h"

#include "base/escape.h"
#include "base/thread.h"
#include "model/piece.h"
#include "model/tensor_paths.h"
#include "tool/progress.h"

struct verifier {
    const struct tensor_set *set;
    struct progress progress;
    pthread_mutex_t lock;
    struct arena arena;
    const struct fault **faults; /* by tensor */
};

static void verifier_free(struct verifier *verifier)
{
    progress_stop(&verifier->progress);
    arena_free(&verifier->arena);
}

static bool verify_tensor(void *context, size_t number, struct error *error)
{
    struct verifier *verifier = context;
    const struct tensor *tensor = &verifier->set->tensors[number];
    if (tensor->fault || tensor_verify(tensor, &verifier->progress.done, error))
        return true;
    /* A fault of the whole shard, or of a V1 block, does not say whom it hit. */
    if (!strstr(error->message, " tensor ") && !strstr(error->message, " constant "))
        error_prefix(error, "tensor %s cannot be read: ", show(tensor->key).text);
    if (error->code == ERROR_IO)
        error->code = ERROR_DAMAGED; /* a bad sector spoils one tensor, like any other damage */
    HOLD(&verifier->lock);
    return (verifier->faults[number] = arena_fault(&verifier->arena, error));
}

static const char *file_of(const struct tensor *tensor, const char *message)
{
    for (size_t i = 0; i < tensor->piece_count; i++) {
        const struct source *source = tensor->pieces[i].shard->source;
        if (source && strstr(message, source->path))
            return source->path;
    }
    return tensor->set->path;
}

bool check_data(const struct model *model, struct findings *findings, struct error *error)
{
    const struct tensor_set *set = model_tensors(model, error);
    if (!set)
        return error_is_permanent(error); /* it is among the model's problems */
    AUTO(verifier_free) struct verifier verifier = {set, .lock = PTHREAD_MUTEX_INITIALIZER};
    if (!(verifier.faults =
              arena_array(&verifier.arena, set->count, sizeof(struct fault *), error)))
        return false;
    uint64_t total = 0;
    for (size_t i = 0; i < set->count; i++)
        total += tensor_cost(&set->tensors[i]);
    progress_start(&verifier.progress, "verifying", total);
    if (!parallel_for(set->count, verify_tensor, &verifier, error))
        return false;

    size_t failed = 0;
    size_t not_empty = 0;
    findings->has_checksums = set->origin != ORIGIN_GRAPH;
    for (size_t i = 0; i < set->count; i++) {
        const struct tensor *tensor = &set->tensors[i];
        const struct fault *fault = verifier.faults[i];
        not_empty += tensor->elements != 0;
        if (!fault) {
            findings->verified_tensors += !tensor->fault;
            findings->verified_bytes += tensor_cost(tensor);
            continue;
        }
        const struct tensor_paths *paths = tensor_paths(set, error);
        if (!paths)
            return false;
        failed += fault->code == ERROR_CHECKSUM;
        problems_add(&findings->problems,
                     (struct problem){SEVERITY_ERROR, error_code_name(fault->code),
                                      file_of(tensor, fault->message),
                                      path_of_tensor(paths, tensor).data, fault->message});
    }
    /* Two saves of one model still share their object graph and whatever was not trained. */
    if (set->origin == ORIGIN_BUNDLE && failed >= 2 && 3 * failed >= 2 * not_empty)
        problems_report(&findings->problems, SEVERITY_NOTE, "different_saves", set->path,
                        "%zu of %zu checksums fail, so %s and its shards probably come from "
                        "different saves; copy "
                        "them all again from one",
                        failed, not_empty, set->path);
    return true;
}
