#include "model/all_problems.h"

#include "model/graph/nodes.h"
#include "model/names/labels.h"

static bool add_tensor_faults(const struct model *model, struct problems *all, struct error *error)
{
    const struct tensor_set *set = model_tensors(model, error);
    if (!set)
        return error_is_in_files(error); /* the scan of the nodes has listed it */
    for (const struct tensor *tensor = set->tensors; tensor && tensor < set->tensors + set->count;
         tensor++) {
        if (!tensor->fault)
            continue;
        const struct tensor_paths *paths = tensor_paths(set, error);
        if (!paths)
            return false;
        problems_add(all, (struct problem){SEVERITY_ERROR, problem_of_error(tensor->fault->code),
                                           set->path, path_of_tensor(paths, tensor).data,
                                           tensor->fault->message});
    }
    return true;
}

static void release_problems(void *problems)
{
    problems_free(problems);
}

static bool note_unreadable_graph(struct problems *all, const char *path, const struct error *error)
{
    if (error_is_in_files(error))
        problems_report(all, SEVERITY_ERROR, problem_of_error(error->code), path, "%s",
                        error->message);
    return error_is_in_files(error);
}

/* Without the tensors there are no names either, which needs no second mention. */
static bool add_naming_fault(const struct model *model, struct problems *all, struct error *error)
{
    if (model_tensors(model, error) && !model_labels(model, error) && error_is_in_files(error))
        problems_report(all, SEVERITY_ERROR, PROBLEM_NAMES, model->location.path, "%s",
                        error->message);
    return model_labels_for_display(model, error) || error_is_in_files(error);
}

static void *gather_problems(const void *subject, struct arena *arena, struct error *error)
{
    const struct model *model = subject;
    struct problems *all = ARENA_NEW(arena, struct problems, 1, error);
    if (!all || !arena_defer(arena, release_problems, all, error))
        return NULL;
    problems_add_all(all, &model->problems);
    for (size_t i = 0; i < model->graphs.count; i++)
        if (!graph_nodes_whole(&model->graphs.items[i], error) &&
            !note_unreadable_graph(all, model->graphs.path, error))
            return NULL;
    return add_tensor_faults(model, all, error) && add_naming_fault(model, all, error) &&
                   problems_ok(all, error)
               ? all
               : NULL;
}

const struct problems *model_problems(const struct model *model, struct error *error)
{
    return memo_get(model->memo, gather_problems, model, error);
}
