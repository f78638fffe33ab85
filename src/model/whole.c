#include "model/whole.h"

#include "model/all_problems.h"

/* The first of the gravest problems is the likeliest cause. */
static bool fail_with_cause(const struct model *model, struct error *error)
{
    const struct problems *problems = model_problems(model, error);
    if (!problems)
        return false;
    const struct problem *cause = NULL;
    for (size_t i = 0; i < problems_count(problems); i++)
        if (!cause || problem_at(problems, i)->severity > cause->severity)
            cause = problem_at(problems, i);
    return fail(error, ERROR_DAMAGED, "%s may lack tensors: %s", model->location.path,
                cause ? cause->message : "see smtool check");
}

bool model_require_listed(const struct model *model, struct error *error)
{
    const struct tensor_set *set = model_tensors(model, error);
    if (!set)
        return false;
    if (set->incomplete || model->is_unreadable)
        return fail_with_cause(model, error);
    const struct format *format = model->location.format;
    return !format->require_listed || format->require_listed(model, error);
}

static bool means_lost_data(enum problem_code code)
{
    return code == problem_of_error(ERROR_MISSING_SHARD) ||
           code == problem_of_error(ERROR_SHORT_SHARD) ||
           code == problem_of_error(ERROR_LFS_POINTER);
}

bool model_require_whole(const struct model *model, struct error *error)
{
    const struct tensor_set *set = model_tensors(model, error);
    if (!set || !model_require_listed(model, error))
        return false;
    /* A folder's graph may have held any weights as constants. */
    if (model->graph_is_damaged && model->location.directory)
        return fail_with_cause(model, error);
    for (size_t i = 0; i < problems_count(&model->problems); i++) {
        const struct problem *problem = problem_at(&model->problems, i);
        if (means_lost_data(problem->code))
            return fail(error, ERROR_DAMAGED, "%s", problem->message);
    }
    for (size_t i = 0; i < set->count; i++) {
        const struct fault *fault = set->tensors[i].fault;
        if (fault && means_lost_data(problem_of_error(fault->code)))
            return fail(error, ERROR_DAMAGED, "%s", fault->message);
    }
    return true;
}
