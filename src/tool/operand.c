#include "tool/operand.h"

#include "model/all_problems.h"
#include "model/whole.h"

struct model *open_operand_graphs(const struct invocation *invocation, size_t side,
                                  struct error *error)
{
    const char *path = invocation->operands[side];
    struct derivation derivation = side == 0 ? invocation->tree.derivation : (struct derivation){0};
    struct model_options options = invocation->tree.model;
    options.tags = NULL;
    AUTO(model_release) struct model *model = derived_open(path, &options, &derivation, error);
    /* A checkpoint has no tags to choose among. */
    if (model && invocation->tree.model.tags && model->graphs.is_for_serving) {
        AUTO(model_release) struct model *untagged = model;
        model = derivation_is_set(&derivation)
                    ? derived_open(path, &invocation->tree.model, &derivation, error)
                    : model_open(&untagged->location, &invocation->tree.model, error);
    }
    if (model && model->location.notice)
        say("%s", model->location.notice);
    struct model *opened = model;
    model = NULL;
    return opened;
}

struct model *open_operand(const struct invocation *invocation, size_t side, struct error *error)
{
    AUTO(model_release) struct model *model = open_operand_graphs(invocation, side, error);
    if (!model || !model_tensors(model, error))
        return NULL;
    if (!model_require_whole(model, error)) {
        struct error cause = *error;
        const struct problems *problems = model_problems(model, error);
        if (!problems)
            return NULL;
        if (!problems_count(problems))
            say("%s", cause.message);
        say_first_problems(problems);
    }
    struct model *opened = model;
    model = NULL;
    return opened;
}
