#include "formats/hub/names.h"

const struct hub_library transformers_library = {
    .config_name = CONFIG_NAME, .stem = "model", .reads_shards = true};
const struct hub_library diffusers_library = {
    .config_name = CONFIG_NAME, .stem = "diffusion_pytorch_model", .reads_shards = true};
const struct hub_library peft_library = {.config_name = "adapter_config.json",
                                         .stem = "adapter_model"};

/* In the order in which they are looked for. A variant goes before the extension. */
static const struct {
    const struct hub_library *library;
    const char *stem;
    const char *extension;
} editions[] = {
    {&diffusers_library, "diffusion_pytorch_model.safetensors.index", ".json"},
    {&diffusers_library, "diffusion_pytorch_model", ".safetensors"},
    {&diffusers_library, "diffusion_pytorch_model.bin.index", ".json"},
    {&diffusers_library, "diffusion_pytorch_model", ".bin"},
    {&transformers_library, "model", ".safetensors"},
    {&transformers_library, "model.safetensors.index", ".json"},
    {&transformers_library, "pytorch_model", ".bin"},
    {&transformers_library, "pytorch_model.bin.index", ".json"},
    {&peft_library, "adapter_model", ".safetensors"},
    {&peft_library, "adapter_model", ".bin"},
};

/* Whether the name has the stem and the extension of that edition, and what lies between them. */
static bool split_name(struct span name, size_t edition, struct span *middle)
{
    const char *stem = editions[edition].stem;
    if (!span_strip_suffix(&name, editions[edition].extension) || !span_starts_with(name, stem))
        return false;
    *middle = span_from(name, strlen(stem));
    return true;
}

bool parse_weights_name(struct span name, struct weights_name *parsed)
{
    for (size_t i = 0; i < COUNT_OF(editions); i++) {
        struct span middle;
        if (!split_name(name, i, &middle) || span_contains(middle, "-of-"))
            continue;
        if (middle.size && !span_starts_with(middle, "."))
            continue;
        *parsed = (struct weights_name){.library = editions[i].library,
                                        .precedence = i,
                                        .variant = span_from(middle, 1),
                                        .is_pickled = span_contains(name, ".bin")};
        return true;
    }
    return false;
}

bool is_shard_name(struct span name)
{
    for (size_t i = 0; i < COUNT_OF(editions); i++) {
        struct span middle;
        if (split_name(name, i, &middle) && span_contains(middle, "-of-"))
            return true;
    }
    return false;
}

bool is_weights_file(struct span name)
{
    return is_shard_name(name) || parse_weights_name(name, &(struct weights_name){0});
}

const char *first_weights_file(const struct listing *folder)
{
    for (size_t i = 0; i < folder->count; i++)
        if (is_weights_file(folder->names[i].name))
            return folder->names[i].name.data;
    return NULL;
}

bool is_loaded_file(struct span name)
{
    static const char *const names[] = {CONFIG_NAME,
                                        PIPELINE_NAME,
                                        "adapter_config.json",
                                        "added_tokens.json",
                                        "chat_template.jinja",
                                        "chat_template.json",
                                        "generation_config.json",
                                        "merges.txt",
                                        "modules.json",
                                        "normalizer.json",
                                        "preprocessor_config.json",
                                        "processor_config.json",
                                        "quantize_config.json",
                                        "scheduler_config.json",
                                        "sentence_bert_config.json",
                                        "sentencepiece.bpe.model",
                                        "source.spm",
                                        "special_tokens_map.json",
                                        "spiece.model",
                                        "spm.model",
                                        "target.spm",
                                        "tekken.json",
                                        "tokenizer.json",
                                        "tokenizer.model",
                                        "tokenizer_config.json",
                                        "video_preprocessor_config.json",
                                        "vocab.json",
                                        "vocab.txt",
                                        NULL};
    bool is_code = span_ends_with(name, ".py") &&
                   span_starts_with_any(
                       name, WORDS("configuration_", "modeling_", "processing_", "tokenization_"));
    return is_code || span_among(name, names);
}

bool parse_step_name(struct span name, uint64_t *step)
{
    struct span prefix = SPAN("checkpoint-");
    return span_has_prefix(name, prefix) && span_to_decimal(span_from(name, prefix.size), step);
}

bool is_in_module_folder(struct span path)
{
    uint64_t position;
    struct span number = span_before(span_parent(path), '_');
    return number.size < span_parent(path).size && span_to_decimal(number, &position);
}
