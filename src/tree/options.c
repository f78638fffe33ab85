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
        return false;
    return true;
}
