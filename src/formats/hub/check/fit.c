#include "formats/hub/check/fit.h"

#include "base/escape.h"
#include "formats/hub/check/layers.h"
#include "formats/hub/check/shapes.h"
#include "model/json.h"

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

/* Whatever it is called, a head has an axis for the tokens. */
static bool may_be_head(struct tensor_path entry, int64_t tokens)
{
    const struct tensor *tensor = entry.tensor;
    if (span_contains(entry.path, "head") && tensor->shape.rank != 1)
        return true;
    for (int axis = 0; tensor->shape.rank > 1 && axis < tensor->shape.rank; axis++)
        if (tensor->shape.dims[axis] == tokens)
            return true;
    return false;
}

static void check_head(const json_t *config, const char *path, struct stored_weights weights,
                       struct problems *problems)
{
    int64_t tokens = stated_size(text_settings(config), SIZE_VOCABULARY).value;
    if (!tokens || weights.is_incomplete || stated_tie(config) != TIE_NO ||
        !predicts_tokens(config))
        return;
    const struct tensor_path *table = NULL;
    for (const struct tensor_path *entry = weights.items; entry < weights.items + weights.count;
         entry++) {
        if (ends_in_any(entry->path, token_tables))
            table = entry;
        else if (entry->tensor->fault || may_be_head(*entry, tokens))
            return;
    }
    /* A save of the body alone, as for sentence embeddings, often keeps the whole's class. */
    if (table && !span_is(table->path, "embed_tokens.weight"))
        problems_report(problems, SEVERITY_ERROR, PROBLEM_CONFIG_MISMATCH, path,
                        "%s has tie_word_embeddings false, but there is no lm_head.weight or other "
                        "head, so that would be random; set it to true if the head is %s",
                        path, show(table->path).text);
}

static void check_scales(const json_t *config, const char *path, struct stored_weights weights,
                         struct problems *problems)
{
    if (!span_is(json_text(json_object_get(config, "quantization_config"), "quant_method"), "fp8"))
        return;
    for (size_t i = 0; i < weights.count && !weights.is_incomplete; i++) {
        const struct tensor *tensor = weights.items[i].tensor;
        if (!tensor->undecoded || tensor->dtype != DTYPE_FLOAT8_E4M3FN)
            continue;
        problems_report(problems, SEVERITY_ERROR, PROBLEM_CONFIG_MISMATCH, path,
                        "%s has the quant_method fp8, but %s has no scales that fit its shape and "
                        "weight_block_size; take the config from the same save as the weights",
                        path, show(weights.items[i].path).text);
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
    if (is_library_config(config))
        check_prefix(path, weights, problems);
    for (size_t i = 0; i < sections.count; i++) {
        struct section_check check = {
            .section = &sections.items[i], .path = path, .problems = problems};
        if (!check_layers(&check, error) || !check_shapes(&check, error))
            return false;
    }
    if (sections.count) {
        check_head(config, path, weights, problems);
        check_scales(config, path, weights, problems);
    }
    return true;
}
