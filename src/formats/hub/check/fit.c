#include "formats/hub/check/fit.h"

#include "base/escape.h"
#include "formats/hub/check/gaps.h"
#include "formats/hub/check/layers.h"
#include "formats/hub/check/odd_shapes.h"
#include "formats/hub/check/shapes.h"
#include "model/json.h"

#define SAVE_AGAIN "from_pretrained would not restore that, so save the whole model again"

static bool all_start_with(struct stored_weights weights, const char *prefix)
{
    return weights.count && span_starts_with(weights.items[0].path, prefix) &&
           span_starts_with(weights.items[weights.count - 1].path, prefix);
}

/* from_pretrained only warns of these, and leaves every weight random. */
static void check_prefix(const char *path, struct stored_weights weights, struct problems *problems)
{
    static const struct {
        const char *prefix;
        const char *wrapper;
    } wrappers[] = {{"_orig_mod.", "torch.compile"},
                    {"module.", "DistributedDataParallel"},
                    {"_fsdp_wrapped_module.", "FSDP"},
                    {"_forward_module.", "Lightning"},
                    {"base_model.model.", "peft"}};
    for (size_t i = 0; i < COUNT_OF(wrappers); i++)
        if (all_start_with(weights, wrappers[i].prefix))
            problems_report(problems, SEVERITY_ERROR, PROBLEM_CONFIG_MISMATCH, path,
                            "the model of %s would load no weight, since every key starts with %s, "
                            "as %s leaves it; copy it with smtool edit --rename %s=",
                            path, wrappers[i].prefix, wrappers[i].wrapper, wrappers[i].prefix);
}

static bool predicts_tokens(const json_t *config)
{
    return span_ends_with_any(
        architecture_of(config),
        WORDS("ForCausalLM", "LMHeadModel", "ForConditionalGeneration", "ForMaskedLM"));
}

/* Whatever they are called, a head and an embedding have an axis for the tokens. Packing and
 * padding may hide that. */
static bool may_have_tokens(struct tensor_path entry, int64_t tokens)
{
    const struct tensor *tensor = entry.tensor;
    if (span_contains_any(entry.path, WORDS("head", "embed", "wte")) && tensor->shape.rank != 1 &&
        !span_contains_any(entry.path, WORDS("position", "patch")))
        return true;
    for (int axis = 0; tensor->shape.rank > 1 && axis < tensor->shape.rank; axis++)
        if (tensor->shape.dims[axis] == tokens)
            return true;
    return false;
}

static void check_ends(const json_t *config, const char *path, struct stored_weights weights,
                       struct problems *problems)
{
    int64_t tokens = stated_size(text_settings(config), SIZE_VOCABULARY).value;
    if (!tokens || weights.is_incomplete || !predicts_tokens(config))
        return;
    const struct tensor_path *table = NULL;
    const struct tensor_path *head = NULL;
    for (const struct tensor_path *entry = weights.items; entry < weights.items + weights.count;
         entry++) {
        if (ends_in_any(entry->path, token_tables))
            table = entry;
        else if (ends_in_any(entry->path, WORDS("lm_head.weight")))
            head = entry;
        else if (entry->tensor->fault || may_have_tokens(*entry, tokens))
            return;
    }
    bool is_untied = stated_tie(config) == TIE_NO;
    /* A save of the body alone, as for sentence embeddings, often keeps the whole's class. */
    if (is_untied && table && !head && !span_is(table->path, "embed_tokens.weight"))
        problems_report(problems, SEVERITY_ERROR, PROBLEM_CONFIG_MISMATCH, path,
                        "%s has tie_word_embeddings false, but there is no lm_head.weight or other "
                        "head, so that would be random; set it to true if the head is %s",
                        path, show(table->path).text);
    if (!table && (is_untied || !head))
        problems_report(problems, SEVERITY_ERROR, PROBLEM_CONFIG_MISMATCH, path,
                        "%s has vocab_size %" PRId64
                        ", but there is no embedding of those tokens, so "
                        "that would be random; save the whole model again",
                        path, tokens);
}

/* Blocks with these norms leave their sum with the input as it is, so a norm follows the last.
 * Under whatever name, that would be a tensor outside the layers that is no table and no head. */
static void check_last_norm(const json_t *config, const char *path, struct stored_weights weights,
                            struct problems *problems)
{
    const char *const *block_norms =
        WORDS("attention_layernorm.weight", "input_layernorm.weight", "ln_1.weight", "norm.weight",
              "norm_1.weight", "operator_norm.weight", "post_feedforward_layernorm.weight");
    if (weights.is_incomplete || !predicts_tokens(config))
        return;
    struct span stack = {0};
    for (size_t i = 0; i < weights.count; i++) {
        struct span key = weights.items[i].path;
        struct stacked_layer layer;
        if (!find_layer(key, &layer)) {
            if (!ends_in_any(key, token_tables) &&
                !ends_in_any(
                    key, WORDS("embed_out.weight", "lm_head.bias", "lm_head.weight", "wpe.weight")))
                return;
        } else if (span_among(layer.within, block_norms)) {
            stack = layer.stack;
        }
    }
    if (stack.size)
        problems_report(problems, SEVERITY_ERROR, PROBLEM_CONFIG_MISMATCH, path,
                        "the model of %s lacks the norm that follows %s; " SAVE_AGAIN, path,
                        show(stack).text);
}

static bool has_scales(struct stored_weights weights, const struct tensor_path *weight)
{
    const struct tensor_path *next = weight + 1;
    return next < weights.items + weights.count && span_has_prefix(next->path, weight->path);
}

/* Only for the method fp8 are all the layouts of scales known. */
static void check_scales(const json_t *config, const char *path, struct stored_weights weights,
                         struct problems *problems)
{
    struct span method = json_text(json_object_get(config, "quantization_config"), "quant_method");
    if (!span_among(method, WORDS("compressed-tensors", "fbgemm_fp8", "fp8")) ||
        weights.is_incomplete)
        return;
    for (const struct tensor_path *entry = weights.items; entry < weights.items + weights.count;
         entry++) {
        if (!entry->tensor->undecoded || entry->tensor->dtype != DTYPE_FLOAT8_E4M3FN ||
            (has_scales(weights, entry) && !span_is(method, "fp8")))
            continue;
        problems_report(problems, SEVERITY_ERROR, PROBLEM_CONFIG_MISMATCH, path,
                        "%s has the quant_method %s, but %s has no scales that fit it; take the "
                        "config from the same save as the weights",
                        path, method.data, show(entry->path).text);
        return;
    }
}

static void check_rank(const json_t *config, const char *path, struct stored_weights weights,
                       struct problems *problems)
{
    int64_t rank = json_integer_value(json_object_get(config, "r"));
    if (!span_is(json_text(config, "peft_type"), "LORA") || !rank ||
        json_object_size(json_object_get(config, "rank_pattern")))
        return;
    const struct tensor_path *first = NULL;
    for (const struct tensor_path *entry = weights.items; entry < weights.items + weights.count;
         entry++) {
        int64_t rows =
            ends_in_any(entry->path, WORDS("lora_A.weight")) ? logical_extent(entry->tensor, 0) : 0;
        /* Stacked experts have the rank once for each. */
        if (rows == rank || (rows && json_array_size(json_object_get(config, "target_parameters"))))
            return;
        if (rows && !first)
            first = entry;
    }
    if (first)
        problems_report(problems, SEVERITY_ERROR, PROBLEM_CONFIG_MISMATCH, path,
                        "%s has r %" PRId64 ", but %s has the rank %" PRId64
                        "; take the config from the same save as the weights",
                        path, rank, show(first->path).text, logical_extent(first->tensor, 0));
}

/* peft only warns of a missing factor, and leaves it as it was initialized. */
static bool check_factors(const json_t *config, const char *path, struct stored_weights weights,
                          struct problems *problems, struct error *error)
{
    AUTO(buffer_free) struct buffer other = {0};
    if (!span_is(json_text(config, "peft_type"), "LORA") || weights.is_incomplete)
        return true;
    for (size_t i = 0; i < weights.count; i++) {
        struct span module = weights.items[i].path;
        bool is_first = span_strip_suffix(&module, ".lora_A.weight");
        if (!is_first && !span_strip_suffix(&module, ".lora_B.weight"))
            continue;
        other.size = 0;
        buffer_add_span(&other, module);
        buffer_add_text(&other, is_first ? ".lora_B.weight" : ".lora_A.weight");
        if (!buffer_ok(&other, error))
            return false;
        if (span_search(buffer_span(&other), weights.items, weights.count, sizeof *weights.items))
            continue;
        problems_report(problems, SEVERITY_ERROR, PROBLEM_CONFIG_MISMATCH, path,
                        "the adapter of %s lacks %s, the other factor of that module; save the "
                        "whole adapter again",
                        path, show(buffer_span(&other)).text);
        break;
    }
    return true;
}

/* The other rules pass over such a size, and PyTorch builds no layer from it. */
static void check_integers(const struct section_check *check)
{
    const json_t *settings = check->section->settings;
    for (enum model_size size = 0; size < SIZE_COUNT; size++) {
        const char *key = stated_size(settings, size).key;
        const json_t *value = key ? json_object_get(settings, key) : NULL;
        uint64_t number;
        bool has_point = json_is_real(value) && json_real_value(value) < INT32_MAX;
        if (!has_point && !span_to_decimal(span_of_json(value), &number))
            continue;
        problems_report(check->problems, SEVERITY_WARNING, PROBLEM_UNLOADABLE, check->path,
                        "%s has %s %s, where from_pretrained needs an integer, so it is not "
                        "compared with the weights; write digits alone",
                        check->path, key, has_point ? "with a decimal point" : "in quotes");
        return;
    }
}

bool check_fit(const json_t *config, const char *path, struct stored_weights weights,
               struct problems *problems, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct sections sections;
    if (!find_sections(&sections, config, weights, &scratch, error))
        return false;
    check_rank(config, path, weights, problems);
    if (!check_factors(config, path, weights, problems, error))
        return false;
    if (is_library_config(config))
        check_prefix(path, weights, problems);
    for (size_t i = 0; i < sections.count; i++) {
        struct section_check check = {.section = &sections.items[i],
                                      .path = path,
                                      .remedy = SAVE_AGAIN,
                                      .problems = problems};
        check_integers(&check);
        if (!check_layers(&check, error) || !check_gaps(&check, error) ||
            !check_shapes(&check, error) || !check_odd_shapes(&check, error))
            return false;
    }
    if (sections.count) {
        check_ends(config, path, weights, problems);
        check_last_norm(config, path, sections.items[0].weights, problems);
        check_scales(config, path, weights, problems);
    }
    return true;
}
