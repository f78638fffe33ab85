#include "analysis/diff/whole.h"

bool model_require_whole(const struct model *model, struct error *error)
{
    const struct tensor_set *set = model_tensors(model, error);
    if (!set)
        return false;
    /* A folder with a damaged graph may have had any tensors. */
    bool is_listed = !set->incomplete && !model->is_unreadable &&
                     !(model->graph_is_damaged && model->location.directory);
    for (size_t i = 0; i < problems_count(&model->problems); i++) {
        const struct problem *problem = problem_at(&model->problems, i);
        bool lacks_data = strcmp(problem->code, error_code_name(ERROR_MISSING_SHARD)) == 0 ||
                          strcmp(problem->code, error_code_name(ERROR_SHORT_SHARD)) == 0;
        if (lacks_data || (!is_listed && problem->severity == SEVERITY_ERROR))
            return fail(error, ERROR_DAMAGED, "%s", problem->message);
    }
    for (size_t i = 0; i < set->count; i++) {
        const struct fault *fault = set->tensors[i].fault;
        if (fault && (fault->code == ERROR_MISSING_SHARD || fault->code == ERROR_SHORT_SHARD))
            return fail(error, ERROR_DAMAGED, "%s", fault->message);
    }
    return is_listed || fail(error, ERROR_DAMAGED,
                             "%s: not all of its tensors could be listed; see smtool check",
                             model->location.path);
}
