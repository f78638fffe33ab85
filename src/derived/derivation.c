#include "derived/derivation.h"

#include "catalog/locate.h"
#include "derived/adapter/merge.h"
#include "derived/average.h"
#include "derived/difference.h"
#include "derived/layout/port.h"
#include "formats/registry.h"

static const char **member_named(struct derivation *derivation, struct span name)
{
    if (span_is(name, "average"))
        return &derivation->average;
    if (span_is(name, "adapter"))
        return &derivation->adapter;
    if (span_is(name, "layout"))
        return &derivation->layout;
    return span_is(name, "minus") ? &derivation->minus : NULL;
}

bool derivation_take_option(struct derivation *derivation, const char *option)
{
    struct span name = span_before(span_of(option), '=');
    const char **member = member_named(derivation, name);
    if (!member)
        return false;
    if (*member)
        derivation->repeated = option;
    *member = span_from(span_of(option), name.size + 1).data;
    return true;
}

/* 0 for all of them, and also if the text is no number. */
static size_t checkpoints_wanted(const struct derivation *derivation)
{
    uint64_t count;
    return span_to_decimal(span_of(derivation->average), &count) ? count : 0;
}

bool derivation_check(const struct derivation *derivation, struct error *error)
{
    if (derivation->repeated)
        return fail(error, ERROR_AMBIGUOUS,
                    "-o %s repeats an option that applies only once; write the first result with "
                    "smtool edit, and go on from there",
                    derivation->repeated);
    if (derivation->average && *derivation->average && !checkpoints_wanted(derivation))
        return fail(error, ERROR_WRONG_KIND,
                    "-o average=%s is no number of checkpoints; give one such as 5, or -o average "
                    "for all",
                    derivation->average);
    if (derivation->layout && strcmp(derivation->layout, formats_name_of(FRAMEWORK_PYTORCH)) != 0)
        return fail(error, ERROR_UNSUPPORTED,
                    "-o layout=%s is no layout that smfs knows; give -o layout=pytorch",
                    derivation->layout);
    if (derivation->adapter && !*derivation->adapter)
        return fail(error, ERROR_NOT_FOUND, "-o adapter needs a folder, as in -o adapter=lora");
    if (derivation->minus && !*derivation->minus)
        return fail(error, ERROR_NOT_FOUND, "-o minus needs a model, as in -o minus=base");
    if (derivation->adapter && derivation->layout)
        return fail(error, ERROR_AMBIGUOUS,
                    "-o adapter is for a model that is in PyTorch's layout already; leave out -o "
                    "layout");
    return true;
}

static struct model *open_first(const char *path, const struct model_options *options,
                                const struct derivation *derivation, struct error *error)
{
    if (!derivation->average)
        return model_open_path(path, options, error);
    AUTO(run_free) struct run run = {.options = options};
    if (!choose_checkpoints(&run, path, checkpoints_wanted(derivation), error))
        return NULL;
    return open_average(&run, error);
}

static bool derive(struct model **model, const struct derivation *derivation, struct error *error)
{
    if (derivation->adapter && !merge_adapter(model, derivation->adapter, error))
        return false;
    if (derivation->layout && !port_to_pytorch(model, error))
        return false;
    return !derivation->minus || subtract_model(model, derivation->minus, error);
}

struct model *derived_open(const char *path, const struct model_options *options,
                           const struct derivation *derivation, struct error *error)
{
    struct model *model = open_first(path, options, derivation, error);
    if (!model || derive(&model, derivation, error))
        return model;
    model_close(model);
    return NULL;
}
