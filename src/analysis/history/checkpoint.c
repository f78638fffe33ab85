#include "analysis/history/checkpoint.h"

#include "analysis/diff/scope.h"
#include "model/weights.h"
#include "model/whole.h"

void checkpoint_close(struct open_checkpoint *checkpoint)
{
    if (!checkpoint)
        return;
    model_close(checkpoint->model);
    arena_free(&checkpoint->arena);
    free(checkpoint);
}

static bool list_weights(struct open_checkpoint *checkpoint, struct error *error)
{
    const struct model *model = checkpoint->model;
    const struct tensor_paths *paths =
        model_require_whole(model, error) ? model_weights(model, error) : NULL;
    if (!paths || !(checkpoint->weights =
                        ARENA_NEW(&checkpoint->arena, struct weight_state, paths->count, error)))
        return false;
    for (size_t i = 0; i < paths->count; i++) {
        const struct tensor *tensor = paths->sorted[i].tensor;
        /* Every checkpoint of the run will have the same, so it is no reason to skip one. */
        if (tensor->fault && tensor->fault->code == ERROR_UNSUPPORTED) {
            checkpoint->unsupported = tensor->fault;
        } else if (tensor->fault) {
            return fail_with(error, tensor->fault);
        } else if (tensor_dtype(tensor)->size) {
            checkpoint->bytes += tensor->elements * tensor->element_size;
            checkpoint->weights[checkpoint->count++] = (struct weight_state){
                paths->sorted[i].path, .tensor = tensor, .checkpoint = checkpoint};
        }
    }
    return true;
}

struct open_checkpoint *checkpoint_list(struct model *model, struct error *error)
{
    struct open_checkpoint *checkpoint = calloc(1, sizeof *checkpoint);
    if (!checkpoint) {
        model_close(model);
        (void)fail_memory(error);
        return NULL;
    }
    checkpoint->model = model;
    if (list_weights(checkpoint, error))
        return checkpoint;
    checkpoint_close(checkpoint);
    return NULL;
}

static struct sorted_names names_of(const struct open_checkpoint *checkpoint)
{
    return (struct sorted_names){checkpoint->weights, checkpoint->count,
                                 sizeof *checkpoint->weights};
}

static bool take_scope_of(const struct open_checkpoint *before, struct open_checkpoint *checkpoint,
                          struct error *error)
{
    struct scopes scopes = scopes_to_ignore(names_of(before), names_of(checkpoint));
    for (size_t i = 0; (scopes.a.size || scopes.b.size) && i < checkpoint->count; i++) {
        struct span *name = &checkpoint->weights[i].name;
        const char *text = arena_printf(&checkpoint->arena, error, "%.*s%s", (int)scopes.a.size,
                                        scopes.a.data, name->data + scopes.b.size);
        if (!text)
            return false;
        *name = span_of(text);
    }
    return true;
}

static bool are_comparable(const struct tensor *a, const struct tensor *b)
{
    return shape_equal(a->shape, b->shape) &&
           dtype_parts(tensor_dtype(a)) == dtype_parts(tensor_dtype(b));
}

bool checkpoint_link(struct open_checkpoint *before, struct open_checkpoint *checkpoint,
                     struct error *error)
{
    if (before && !take_scope_of(before, checkpoint, error))
        return false;
    for (size_t i = 0; i < checkpoint->count; i++) {
        struct weight_state *weight = &checkpoint->weights[i];
        struct weight_state *earlier =
            before ? span_search(weight->name, before->weights, before->count, sizeof *weight)
                   : NULL;
        weight->next = NULL;
        weight->is_compared = earlier && are_comparable(earlier->tensor, weight->tensor);
        if (weight->is_compared)
            earlier->next = weight;
    }
    return true;
}
