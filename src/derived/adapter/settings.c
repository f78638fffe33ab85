#include "derived/adapter/settings.h"

#include "base/escape.h"
#include "model/json.h"

#include <inttypes.h>
#include <math.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#define MOST_PATTERN_STEPS 100000

static bool is_set(const json_t *value)
{
    return json_is_true(value) || json_object_size(value) || json_array_size(value) ||
           json_string_length(value);
}

static bool require_known_settings(const struct model_config *config, struct error *error)
{
    static const struct {
        const char *key;
        const char *effect;
    } unsupported[] = {
        {"alora_invocation_tokens", "acts only after certain tokens, and so has no merged form"},
        {"arrow_config", "routes among several adapters, and so has no merged form"},
        {"layer_replication", "repeats layers of its base; " MERGE_WITH_PEFT},
        {"megatron_config", "is split among ranks; " MERGE_WITH_PEFT},
        {"target_parameters", "adapts stacks of experts; " MERGE_WITH_PEFT},
        {"trainable_token_indices", "replaces single rows of a table; " MERGE_WITH_PEFT},
        {"use_bdlora", "has block-diagonal factors; " MERGE_WITH_PEFT},
        {"use_qalora", "pools its inputs for a quantized base, and so has no merged form"},
    };
    for (size_t i = 0; i < COUNT_OF(unsupported); i++)
        if (is_set(json_object_get(config->settings, unsupported[i].key)))
            return fail(error, ERROR_UNSUPPORTED, "%s sets %s: the adapter %s", config->path,
                        unsupported[i].key, unsupported[i].effect);
    struct span start = json_text(config->settings, "init_lora_weights");
    if (start.size && !span_among(start, WORDS("eva", "gaussian", "orthogonal")))
        return fail(error, ERROR_UNSUPPORTED,
                    "%s has init_lora_weights %s, which changes the base before "
                    "training; " MERGE_WITH_PEFT ", or save it converted to plain LoRA",
                    config->path, show(start).text);
    return true;
}

bool require_mergeable(const struct model *adapter, struct error *error)
{
    const struct model_config *config = adapter->config;
    if (config && config->fault)
        return fail_with(error, config->fault);
    struct span kind = config ? json_text(config->settings, "peft_type") : SPAN("");
    if (!kind.size)
        return fail(error, ERROR_WRONG_KIND,
                    "%s has no adapter_config.json beside it, which alone records the scale; give "
                    "the folder that peft's save_pretrained wrote",
                    adapter->location.path);
    if (!span_is(kind, "LORA"))
        return fail(error, ERROR_UNSUPPORTED,
                    "%s has peft_type %s, and smfs merges only LORA; " MERGE_WITH_PEFT,
                    config->path, show(kind).text);
    return require_known_settings(config, error);
}

/* Returns what pcre2_match does, or another negative number if the pattern is none. As in peft, it
 * has to match whole parts at the end of the name. */
static int match_ending(const char *pattern, struct span module)
{
    AUTO(buffer_free) struct buffer whole = {0};
    buffer_printf(&whole, "(.*\\.)?(%s)$", pattern);
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)buffer_text(&whole), PCRE2_ZERO_TERMINATED,
                                     PCRE2_ANCHORED, &(int){0}, &(PCRE2_SIZE){0}, NULL);
    pcre2_match_data *data = pcre2_match_data_create(1, NULL);
    pcre2_match_context *limits = pcre2_match_context_create(NULL);
    int result = PCRE2_ERROR_BADDATA;
    if (!whole.failed && code && data && limits) {
        pcre2_set_match_limit(limits, MOST_PATTERN_STEPS);
        result = pcre2_match(code, (PCRE2_SPTR)module.data, module.size, 0, 0, data, limits);
    }
    pcre2_match_context_free(limits);
    pcre2_match_data_free(data);
    pcre2_code_free(code);
    return result;
}

/* Tools list thousands of modules by name. Such a pattern has only dots for wildcards, and is
 * mostly ruled out without being compiled. */
static bool cannot_match(const char *pattern, struct span module)
{
    size_t plain = strcspn(pattern, "\\^$*+?()[]{}|");
    if (pattern[plain])
        return false;
    struct span ending = span_from(module, module.size - MIN(plain, module.size));
    for (size_t i = 0; i < ending.size; i++)
        if (pattern[i] != '.' && pattern[i] != ending.data[i])
            return true;
    return false;
}

/* The value of the first pattern that matches, or else the one for all modules. */
static bool number_for(const struct model_config *config, struct span module, const char *key,
                       const char *patterns_key, double *number, struct error *error)
{
    json_t *patterns = json_object_get(config->settings, patterns_key);
    json_t *value = json_object_get(config->settings, key);
    for (void *at = json_object_iter(patterns); at; at = json_object_iter_next(patterns, at)) {
        const char *pattern = json_object_iter_key(at);
        int result =
            cannot_match(pattern, module) ? PCRE2_ERROR_NOMATCH : match_ending(pattern, module);
        if (result < PCRE2_ERROR_NOMATCH)
            return fail(error, ERROR_UNSUPPORTED,
                        "%s: smfs cannot apply the pattern %s in %s; " MERGE_WITH_PEFT,
                        config->path, show(span_of(pattern)).text, patterns_key);
        if (result >= 0) {
            value = json_object_iter_value(at);
            break;
        }
    }
    *number = json_number_value(value);
    return json_is_number(value) ||
           fail(error, ERROR_DAMAGED, "%s has no number as the %s of %s; " COPY_AGAIN, config->path,
                key, show(module).text);
}

bool scale_of_module(const struct model_config *config, struct span module, uint64_t rank,
                     float *scale, struct error *error)
{
    double stated_rank;
    double alpha;
    if (!number_for(config, module, "r", "rank_pattern", &stated_rank, error) ||
        !number_for(config, module, "lora_alpha", "alpha_pattern", &alpha, error))
        return false;
    if (stated_rank != (double)rank)
        return fail(error, ERROR_DAMAGED,
                    "%s gives %s the rank %g, but its factors have the rank %" PRIu64
                    "; copy the config and the weights from one save",
                    config->path, show(module).text, stated_rank, rank);
    *scale = (float)(alpha / (config_says(config, "use_rslora") ? sqrt(stated_rank) : stated_rank));
    return true;
}

bool is_surely_targeted(const struct model_config *config, struct span module)
{
    json_t *targets = json_object_get(config->settings, "target_modules");
    json_t *layers = json_object_get(config->settings, "layers_to_transform");
    if (is_set(layers) || json_is_number(layers) ||
        is_set(json_object_get(config->settings, "exclude_modules")))
        return false;
    struct span last = span_after_last(module, '.');
    for (size_t i = 0; i < json_array_size(targets); i++)
        if (span_equal(span_of_json(json_array_get(targets, i)), last))
            return true;
    return false;
}
