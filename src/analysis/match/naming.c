#include "analysis/match/naming.h"

#include <ctype.h>

/* Of two that end alike, the longer comes first. */
static const struct {
    const char *ending;
    enum job job;
} endings[] = {
    {"depthwise_kernel", JOB_KERNEL},
    {"pointwise_kernel", JOB_KERNEL},
    {"kernel", JOB_KERNEL},
    {"weights", JOB_KERNEL},
    {"weight", JOB_WEIGHT},
    {"gamma", JOB_GAMMA},
    {"scale", JOB_GAMMA},
    {"beta", JOB_BETA},
    {"offset", JOB_BETA},
    {"bias", JOB_BIAS},
    {"biases", JOB_BIAS},
    {"moving_mean", JOB_MEAN},
    {"running_mean", JOB_MEAN},
    {"mean", JOB_MEAN},
    {"moving_variance", JOB_VARIANCE},
    {"moving_var", JOB_VARIANCE},
    {"running_var", JOB_VARIANCE},
    {"running_std", JOB_VARIANCE}, /* Keras 1 kept the variance under this name */
    {"variance", JOB_VARIANCE},
    {"var", JOB_VARIANCE},
    {"weight_g", JOB_LENGTH},
    {"original0", JOB_LENGTH},
};

struct naming naming_of(struct span path)
{
    struct span name = path;
    span_strip_suffix(&name, ":0");
    /* Flax keeps a layer's statistics in another tree than its parameters. */
    if (span_starts_with_any(name, WORDS("params/", "batch_stats/")))
        name = span_from(name, span_before(name, '/').size + 1);
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        struct span scope = name;
        if (span_strip_suffix(&scope, endings[i].ending) &&
            (!scope.size || strchr("/._", scope.data[--scope.size])))
            return (struct naming){scope, endings[i].job};
    }
    return (struct naming){path, JOB_UNKNOWN};
}

bool name_mentions(struct span path, const char *const *words)
{
    for (; *words; words++)
        if (strcasestr(path.data, *words))
            return true;
    return false;
}

bool name_has_word_starting(struct span path, const char *start)
{
    for (const char *at = path.data; (at = strcasestr(at, start)); at++)
        if (at == path.data || !isalpha((unsigned char)at[-1]) ||
            (isupper((unsigned char)*at) && islower((unsigned char)at[-1])))
            return true;
    return false;
}

bool is_known_convolution(const struct weight *kernel)
{
    return kernel->layer && span_among(kernel->layer->class_name,
                                       WORDS("Conv1D", "Conv2D", "Conv3D", "SeparableConv2D"));
}
