#include "tree/options.h"

bool tree_option_apply(struct tree_options *options, const char *option)
{
    if (span_starts_with(span_of(option), "tags="))
        options->model.tags = option + strlen("tags=");
    else if (span_starts_with(span_of(option), "variant="))
        options->model.variant = option + strlen("variant=");
    else if (strcmp(option, "noverify") == 0)
        options->model.verification = VERIFY_NEVER;
    else if (strcmp(option, "names") == 0)
        options->model.by_name = true;
    else if (strcmp(option, "nest") == 0)
        options->model.nests = true;
    else if (strcmp(option, "all") == 0)
        options->all = true;
    else
        return derivation_take_option(&options->derivation, option);
    return true;
}

bool tree_options_check(const struct tree_options *options, struct error *error)
{
    if (options->all && derivation_is_set(&options->derivation))
        return fail(error, ERROR_AMBIGUOUS,
                    "-o all shows models as they are saved; leave it out with minus, average, "
                    "adapter and layout");
    return derivation_check(&options->derivation, error);
}
