/* Whether the tensors contradict the metadata. llama.cpp works out the name and the shape of each
 * tensor from that, and refuses a file that has others. */
#include "base/escape.h"
#include "formats/gguf/own.h"
#include "formats/hub/check/gaps.h"
#include "formats/hub/check/layers.h"
#include "formats/hub/check/odd_shapes.h"

#define CONVERT_AGAIN "convert the model again"
#define MOST_BLOCKS 4096 /* that are looked for; llama.cpp takes far fewer */

/* Where in a block a size shows. */
static const struct witness {
    const char *key;
    const char *name;
    int axis;
    const char *width_key; /* of a head, if the size counts heads */
    const char *other_key; /* that some architectures take instead */
} witnesses[] = {
    {"embedding_length", "attn_norm.weight"},
    {"embedding_length", "attn_output.weight"},
    {"feed_forward_length", "ffn_down.weight", .axis = 1},
    {"expert_count", "ffn_down_exps.weight"},
    {"expert_feed_forward_length", "ffn_down_exps.weight", .axis = 2,
     .other_key = "feed_forward_length"},
    {"attention.head_count", "attn_output.weight", .axis = 1,
     .width_key = "attention.value_length"},
    {"attention.head_count_kv", "attn_k.weight", .width_key = "attention.key_length"},
};

/* A setting is one number, or a list with one for each block. 0 if it is neither. */
static int64_t size_in_block(const json_t *settings, const char *key, uint64_t block)
{
    const json_t *value = json_object_get(settings, key);
    int64_t size = json_integer_value(json_is_array(value) ? json_array_get(value, block) : value);
    return size > 0 && size <= INT32_MAX ? size : 0;
}

static int64_t size_of(const json_t *settings, const char *key)
{
    return size_in_block(settings, key, 0);
}

/* 0 if there is no telling. Latent and sliding attention may have heads of several widths. */
static int64_t width_of_head(const json_t *settings, const char *key)
{
    int64_t heads = size_of(settings, "attention.head_count");
    if (size_of(settings, "attention.kv_lora_rank") ||
        size_of(settings, "attention.key_length_swa"))
        return 0;
    if (json_object_get(settings, key) || !heads)
        return size_of(settings, key);
    return size_of(settings, "embedding_length") / heads;
}

/* Qwen states the width of both of its widening matrices together, and Arctic that of its experts.
 */
static bool is_stated_in_own_way(struct span architecture, const struct witness *witness)
{
    return span_is(span_of(witness->key), "feed_forward_length") &&
           span_among(architecture, WORDS("arctic", "qwen"));
}

static bool report_shape(const struct section_check *check, const char *key, int64_t stated,
                         int64_t width, const struct tensor *tensor, struct error *error)
{
    AUTO(buffer_free) struct buffer text = {0};
    shape_print(&text, tensor->shape);
    if (width > 1)
        buffer_printf(&text, ", with heads of the width %" PRId64, width);
    problems_report(check->problems, SEVERITY_ERROR, PROBLEM_CONFIG_MISMATCH, check->path,
                    "%s has %s %" PRId64 ", but %s is %s; " CONVERT_AGAIN, check->path, key, stated,
                    show(tensor->key).text, buffer_text(&text));
    return buffer_ok(&text, error);
}

/* Some architectures give some blocks another size by rules of their own, so one number for all
 * blocks is wrong only if no block has it. */
static const struct tensor *find_contradiction(const struct section *section,
                                               const struct witness *witness, int64_t width,
                                               int64_t *stated)
{
    const struct tensor *first = NULL;
    bool is_list = json_is_array(json_object_get(section->settings, witness->key));
    for (size_t i = 0; i < section->weights.count; i++) {
        const struct tensor *tensor = section->weights.items[i].tensor;
        struct stacked_layer block;
        if (!find_layer(tensor->key, &block) || !span_is(block.within, witness->name) ||
            tensor->shape.rank <= witness->axis)
            continue;
        int64_t size = size_in_block(section->settings, witness->key, block.number);
        int64_t extent = tensor->shape.dims[witness->axis];
        bool agrees =
            !size || extent == size * width ||
            (witness->other_key && extent == size_of(section->settings, witness->other_key));
        if (agrees && !is_list)
            return NULL;
        if (!agrees && !first) {
            first = tensor;
            *stated = size;
        }
    }
    return first;
}

/* Only the first contradiction is reported, since the sizes depend on each other. */
static bool check_sizes(const struct section_check *check, struct span architecture,
                        struct error *error)
{
    const struct section *section = check->section;
    for (const struct witness *witness = witnesses; witness < witnesses + COUNT_OF(witnesses);
         witness++) {
        int64_t width =
            witness->width_key ? width_of_head(section->settings, witness->width_key) : 1;
        if (!width || is_stated_in_own_way(architecture, witness))
            continue;
        int64_t stated = 0;
        const struct tensor *tensor = find_contradiction(section, witness, width, &stated);
        if (tensor)
            return report_shape(check, witness->key, stated, width, tensor, error);
    }
    return true;
}

/* A pruned model may keep the number of a block that has neither attention nor a feed-forward. */
static bool is_empty_block(const json_t *settings, uint64_t block)
{
    return json_array_get(json_object_get(settings, "feed_forward_length"), block) &&
           !size_in_block(settings, "feed_forward_length", block) &&
           !size_in_block(settings, "attention.head_count", block);
}

/* `is_held` has an entry for each block of the model proper. */
static void check_count(const struct section_check *check, const bool *is_held, uint64_t count)
{
    const struct section *section = check->section;
    for (uint64_t block = 0; block < count; block++) {
        if (is_held[block] || is_empty_block(section->settings, block))
            continue;
        problems_report(check->problems, SEVERITY_ERROR, PROBLEM_CONFIG_MISMATCH, check->path,
                        "%s has block_count %zu, but no tensor of block %" PRIu64
                        "; " CONVERT_AGAIN,
                        check->path, section->list_size, block);
        return;
    }
}

/* Adds a struct tensor_path for each tensor of the model proper. The last blocks may only predict
 * further tokens. Those are built in their own way, and a file may hold none of them or no others.
 */
static bool list_blocks(const struct section_check *check, const struct tensor_set *set,
                        const char *stack, struct buffer *items, struct error *error)
{
    uint64_t stated = check->section->list_size;
    uint64_t spare = (uint64_t)size_of(check->section->settings, "nextn_predict_layers");
    uint64_t count = stated - MIN(spare, stated);
    bool is_held[MOST_BLOCKS] = {0};
    const struct tensor *surplus = NULL;
    for (const struct tensor *tensor = set->tensors; tensor < set->tensors + set->count; tensor++) {
        struct stacked_layer block;
        if (!find_layer(tensor->key, &block) || !span_is(block.stack, stack))
            continue;
        if (block.number >= stated)
            surplus = tensor;
        if (block.number >= count)
            continue;
        if (block.number < MOST_BLOCKS)
            is_held[block.number] = true;
        struct tensor_path item = {.path = tensor->key, .tensor = tensor};
        BUFFER_PUSH(items, item);
    }
    if (surplus)
        problems_report(check->problems, SEVERITY_ERROR, PROBLEM_CONFIG_MISMATCH, check->path,
                        "%s has block_count %" PRIu64 ", but also %s; " CONVERT_AGAIN, check->path,
                        stated, show(surplus->key).text);
    else if (items->size)
        check_count(check, is_held, MIN(count, MOST_BLOCKS));
    return buffer_ok(items, error);
}

static bool check_vocabulary(const struct section_check *check,
                             const struct gguf_metadata *metadata, const struct tensor *table,
                             struct error *error)
{
    const json_t *settings = check->section->settings;
    int64_t tokens = (int64_t)gguf_length_of(gguf_find(metadata, "tokenizer.ggml.tokens"));
    const char *key = tokens ? "a tokenizer of the size" : "vocab_size";
    int64_t stated = tokens ? tokens : size_of(settings, "vocab_size");
    /* Ollama keeps a vision tower in the same file, and may have tokens or rows for images alone.
     */
    if (!stated || table->shape.rank != 2 || table->shape.dims[0] == stated ||
        size_of(settings, "vision.block_count"))
        return true;
    return report_shape(check, key, stated, 1, table, error);
}

/* Whatever it is called, an embedding is a matrix outside the blocks, and the last norm a vector.
 */
static bool check_ends(const struct section_check *check, const struct model *model,
                       struct error *error)
{
    const struct tensor_set *set = &model->tensors;
    const struct tensor *table = NULL;
    const struct gguf_metadata *metadata = &((const struct gguf_model *)model->own)->metadata;
    /* CodeShell keeps a tied embedding as its output layer. */
    bool has_matrix = span_is(gguf_architecture(metadata), "codeshell");
    bool has_vector = false;
    bool needs_norm = false;
    for (const struct tensor *tensor = set->tensors; tensor < set->tensors + set->count; tensor++) {
        struct stacked_layer block;
        if (find_layer(tensor->key, &block)) {
            needs_norm |=
                span_among(block.within, WORDS("attn_norm.weight", "post_ffw_norm.weight"));
        } else if (!span_starts_with_any(
                       tensor->key,
                       WORDS("output.", "per_layer_", "position_embd.", "rope_", "token_types."))) {
            has_matrix |= tensor->shape.rank > 1;
            has_vector |= tensor->shape.rank == 1;
        }
        if (span_is(tensor->key, "token_embd.weight"))
            table = tensor;
    }
    if (!has_matrix || (needs_norm && !has_vector))
        problems_report(check->problems, SEVERITY_ERROR, PROBLEM_CONFIG_MISMATCH, check->path,
                        "the model of %s lacks %s; " CONVERT_AGAIN, check->path,
                        has_matrix ? "output_norm.weight" : "token_embd.weight");
    return !table || check_vocabulary(check, metadata, table, error);
}

bool gguf_check(const struct model *model, struct problems *problems, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    AUTO(buffer_free) struct buffer items = {0};
    const struct gguf_metadata *metadata = &((const struct gguf_model *)model->own)->metadata;
    struct span type = gguf_text_of(gguf_find(metadata, "general.type"));
    struct span architecture = gguf_architecture(metadata);
    uint64_t count = gguf_count_of(gguf_setting(metadata, "block_count"));
    /* HRM counts a block each time that it runs. */
    if (span_starts_with(architecture, "hrm"))
        return true;
    if (model->tensors.incomplete || !count || (type.size && !span_is(type, "model")))
        return true;
    struct section section = {.settings = gguf_settings(metadata, &scratch, error),
                              .list_size = count};
    struct section_check check = {.section = &section,
                                  .path = model->location.path,
                                  .remedy = CONVERT_AGAIN,
                                  .problems = problems};
    const char *stack = span_starts_with(architecture, "t5") ? "enc.blk" : "blk";
    if (!section.settings || !list_blocks(&check, &model->tensors, stack, &items, error))
        return false;
    section.needs_first_norm = !span_is(architecture, "modern-bert");
    section.weights.items = BUFFER_ITEMS(&items, struct tensor_path);
    section.weights.count = BUFFER_COUNT(&items, struct tensor_path);
    if (!section.weights.count)
        return true;
    return check_sizes(&check, architecture, error) && check_gaps(&check, error) &&
           check_odd_shapes(&check, error) && check_ends(&check, model, error);
}
