#include "analysis/edit/edit.h"

#include "analysis/edit/copies.h"
#include "analysis/edit/ties.h"
#include "base/path.h"
#include "formats/registry.h"
#include "model/inner_weights.h"
#include "model/whole.h"

void edit_plan_free(struct edit_plan *plan)
{
    problems_free(&plan->edit.notes);
    buffer_free(&plan->edit.inputs);
    arena_free(&plan->edit.arena);
}

struct named_tensor {
    struct span name;
    uint32_t number;
};

static void include(struct tensor_edit *entry, struct tensor_path listed)
{
    entry->values = listed.tensor;
    entry->path = listed.path;
    entry->name = listed.path;
}

static bool include_inner(struct model_edit *edit, const struct tensor_paths *listed,
                          enum role role)
{
    for (size_t i = 0; listed && i < listed->count; i++) {
        struct tensor_edit *entry = edit_entry_of(edit, listed->sorted[i].tensor);
        entry->role = role;
        include(entry, listed->sorted[i]);
    }
    return listed;
}

/* Each starts as left out. */
static bool make_entries(struct model_edit *edit, struct error *error)
{
    const struct tensor_set *inner = inner_constants(edit->model, error);
    if (!inner)
        return false;
    edit->count = edit->set->count + inner->count;
    edit->tensors = ARENA_NEW(&edit->arena, struct tensor_edit, edit->count, error);
    if (!edit->tensors)
        return false;
    struct tensor_edit *entry = edit->tensors;
    for (size_t i = 0; i < edit->set->count; i++)
        *entry++ =
            (struct tensor_edit){.original = &edit->set->tensors[i], .role = edit->labels[i].role};
    for (size_t i = 0; i < inner->count; i++)
        *entry++ = (struct tensor_edit){.original = &inner->tensors[i], .role = ROLE_OTHER};
    return true;
}

/* Gives each tensor its path, and its name if no other has that. */
static bool start_entries(struct model_edit *edit, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    const struct tensor_paths *paths = by_name_paths(edit->model, error);
    struct named_tensor *named =
        paths ? ARENA_NEW(&scratch, struct named_tensor, paths->count, error) : NULL;
    if (!named)
        return false;
    for (size_t i = 0; i < paths->count; i++) {
        size_t number = tensor_number(paths->sorted[i].tensor);
        include(&edit->tensors[number], paths->sorted[i]);
        named[i] = (struct named_tensor){edit->labels[number].name, (uint32_t)number};
    }
    sort_items(named, paths->count, sizeof *named, span_order);
    for (size_t i = 0; i < paths->count; i++)
        if (named[i].name.size && (i == 0 || !span_equal(named[i].name, named[i - 1].name)) &&
            (i + 1 == paths->count || !span_equal(named[i].name, named[i + 1].name)))
            edit->tensors[named[i].number].name = named[i].name;
    return true;
}

static bool start(struct model_edit *edit, struct error *error)
{
    const struct model *model = edit->model;
    if (!(edit->set = model_tensors(model, error)) || !(edit->labels = model_labels(model, error)))
        return false;
    if (!model_require_listed(model, error))
        return false;
    if (model->location.format->structure)
        edit->structure = model->location.format->structure(edit);
    buffer_add(&edit->inputs, &model, sizeof(struct model *));
    return buffer_ok(&edit->inputs, error) && make_entries(edit, error) &&
           start_entries(edit, error) &&
           include_inner(edit, inner_weights(model, error), ROLE_WEIGHT) &&
           include_inner(edit, inner_parameters(model, error), ROLE_OTHER);
}

static bool measure(struct edit_plan *plan, struct error *error)
{
    const struct model_edit *edit = &plan->edit;
    size_t count = 0;
    for (size_t i = 0; i < edit->count; i++) {
        const struct tensor *values = edit->tensors[i].values;
        if (!values)
            continue;
        count += edit->tensors[i].original != edit->structure;
        plan->bytes +=
            values->element_size ? values->elements * values->element_size : tensor_cost(values);
    }
    return count || plan->writer->holds_graph ||
           fail(error, ERROR_NOT_FOUND,
                "the copy of %s would hold no tensor; see by-name/ with "
                "smtool ls -R for those that it has",
                edit->model->location.path);
}

bool edit_plan(struct edit_plan *plan, const struct model *model,
               const struct edit_request *request, struct error *error)
{
    struct model_edit *edit = &plan->edit;
    *edit = (struct model_edit){.model = model,
                                .only_sets_values = true,
                                .destination = request->destination,
                                .by_name = request->by_name,
                                .force = request->force,
                                .shard_size = request->shard_size};
    plan->writer = formats_writer_for(request->destination, model, error);
    if (!plan->writer || !start(edit, error))
        return false;
    if (edit->shard_size && !plan->writer->writes_shards)
        return fail(error, ERROR_WRONG_KIND,
                    "--shard-size does not apply to %s; it needs a model with a config.json, and a "
                    "destination that ends in a slash",
                    plan->writer->title);
    if (model->config && !strchr(path_name(edit->destination), '.') && !plan->writer->writes_shards)
        edit_note(edit, "%s will be %s; for a folder, write %s/", edit->destination,
                  plan->writer->title, edit->destination);
    edit->keeps_buffers = plan->writer->needs_buffers;
    bool keeps_copies = true;
    for (size_t i = 0; i < request->change_count; i++) {
        keeps_copies &= request->changes[i].kind != CHANGE_WEIGHTS;
        edit->only_sets_values &= request->changes[i].kind == CHANGE_SET;
        if (!change_apply(edit, &request->changes[i], error))
            return false;
    }
    return ties_check(edit, error) && (!keeps_copies || copies_follow(edit, error)) &&
           (plan->prepared = plan->writer->prepare(edit, error)) && measure(plan, error) &&
           problems_ok(&edit->notes, error);
}

bool edit_write(struct edit_plan *plan, atomic_uint_least64_t *progress, struct error *error)
{
    plan->edit.progress = progress;
    return plan->writer->write(&plan->edit, plan->prepared, error);
}
