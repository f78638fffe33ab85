/* What llama.cpp expects of the weights of each architecture. No file records that. */
#include "formats/gguf/own.h"

#include "model/json.h"

#include <stdio.h>

#define LONGEST_SETTING 4096 /* entries of a list, which has one for each block */

/* Its converter reorders the rows of q and k. Those that pair neighbours in Transformers too, such
 * as Cohere's and GLM, are in neither list: their names there would suggest halves. */
static const char *const *const pairing_neighbours =
    WORDS("arcee", "arctic", "baichuan", "chameleon", "deci", "deepseek", "granite", "granitemoe",
          "internlm2", "llama", "llama-embed", "minicpm", "mistral3", "olmo", "smollm3", "xverse");

static const char *const *const pairing_halves =
    WORDS("bitnet", "dbrx", "exaone", "falcon", "gemma", "gemma2", "gemma3", "gptneox", "grok",
          "nemotron", "olmo2", "olmoe", "openelm", "phi2", "phi3", "phimoe", "qwen", "qwen2",
          "qwen2moe", "qwen2vl", "qwen3", "qwen3moe", "stablelm", "starcoder2");

/* Their own code scales by 1 + weight, and llama.cpp by the weight. */
static const char *const *const adding_one = WORDS("gemma", "gemma2", "gemma3", "nemotron");

/* Their own code keeps the queries, the key and the value of each group of heads together. */
static const char *const *const fusing_by_groups = WORDS("bloom", "falcon", "gptneox");

struct span gguf_architecture(const struct gguf_metadata *metadata)
{
    return gguf_text_of(gguf_find(metadata, "general.architecture"));
}

const struct gguf_entry *gguf_setting(const struct gguf_metadata *metadata, const char *key)
{
    struct span name = gguf_architecture(metadata);
    char whole[512];
    snprintf(whole, sizeof whole, "%.*s.%s", (int)name.size, name.data, key);
    return gguf_find(metadata, whole);
}

const json_t *gguf_settings(const struct gguf_metadata *metadata, struct arena *arena,
                            struct error *error)
{
    struct span name = gguf_architecture(metadata);
    struct gguf_entry *entries = ARENA_NEW(arena, struct gguf_entry, metadata->count, error);
    if (!entries)
        return NULL;
    struct gguf_metadata own = {
        .source = metadata->source, .is_big_endian = metadata->is_big_endian, .entries = entries};
    for (size_t i = 0; i < metadata->count; i++) {
        struct gguf_entry entry = metadata->entries[i];
        if (!span_equal(span_before(entry.key, '.'), name) ||
            gguf_length_of(&entry) > LONGEST_SETTING)
            continue;
        entry.key = span_from(entry.key, name.size + 1);
        entries[own.count++] = entry;
    }
    json_t *settings = gguf_metadata_as_json(&own, error);
    return settings ? keep_json(settings, arena, error) : NULL;
}

static uint64_t head_width(const struct gguf_metadata *metadata)
{
    uint64_t stated = gguf_count_of(gguf_setting(metadata, "attention.key_length"));
    uint64_t heads = gguf_count_of(gguf_setting(metadata, "attention.head_count"));
    if (stated || !heads)
        return stated;
    return gguf_count_of(gguf_setting(metadata, "embedding_length")) / heads;
}

static uint64_t count_groups(const struct gguf_metadata *metadata)
{
    uint64_t stated = gguf_count_of(gguf_setting(metadata, "attention.head_count_kv"));
    return stated ? stated : gguf_count_of(gguf_setting(metadata, "attention.head_count"));
}

struct conversion_facts gguf_conversion(const struct model *model)
{
    const struct gguf_metadata *metadata = &((const struct gguf_model *)model->own)->metadata;
    struct span name = gguf_architecture(metadata);
    struct conversion_facts conversion = {.has_standard_names = true,
                                          .adds_one_to_norms = span_among(name, adding_one),
                                          .has_importance_matrix =
                                              gguf_find(metadata, "quantize.imatrix.entries_count"),
                                          .head_width = head_width(metadata)};
    if (span_among(name, pairing_neighbours))
        conversion.rotary_order = ROTARY_NEIGHBOURS;
    else if (span_among(name, pairing_halves))
        conversion.rotary_order = ROTARY_HALVES;
    if (span_among(name, fusing_by_groups))
        conversion.fused_groups = count_groups(metadata);
    return conversion;
}
