/* The lines at the top of the summary. */
#include "formats/gguf/own.h"

#include "base/real.h"
#include "formats/gguf/mixture.h"

#include <inttypes.h>

struct lines {
    fact_visitor *visit;
    void *context;
    struct buffer text;
};

static void lines_free(struct lines *lines)
{
    buffer_free(&lines->text);
}

static void start_item(struct buffer *text)
{
    buffer_add_text(text, text->size ? ", " : "");
}

/* A line without text is left out. */
static void end_line(struct lines *lines, const char *label)
{
    if (lines->text.size)
        lines->visit(lines->context, label, buffer_span(&lines->text));
    lines->text.size = 0;
}

/* A size that the file does not state is left out. */
static void print_size(struct buffer *text, const char *before, uint64_t size, const char *after)
{
    if (!size)
        return;
    start_item(text);
    buffer_printf(text, "%s%" PRIu64 "%s", before, size, after);
}

static uint64_t size_of(const struct gguf_metadata *metadata, const char *key)
{
    return gguf_count_of(gguf_setting(metadata, key));
}

static void print_sizes(struct buffer *text, const struct gguf_metadata *metadata)
{
    uint64_t layers = size_of(metadata, "block_count");
    print_size(text, "", layers, layers == 1 ? " layer" : " layers");
    print_size(text, "hidden ", size_of(metadata, "embedding_length"), "");
    print_size(text, "", size_of(metadata, "attention.head_count"), " heads");
    print_size(text, "", size_of(metadata, "attention.head_count_kv"), " key-value heads");
    print_size(text, "feed-forward ", size_of(metadata, "feed_forward_length"), "");
    print_size(text, "", size_of(metadata, "expert_count"), " experts");
    print_size(text, "", size_of(metadata, "expert_used_count"), " for each token");
    print_size(text, "vocabulary ", gguf_length_of(gguf_find(metadata, "tokenizer.ggml.tokens")),
               "");
    print_size(text, "", size_of(metadata, "context_length"), " positions");
}

/* By the tensors, since the label of a file, such as Q4_K_M, names only one of its types. */
static void print_mix(struct buffer *text, const struct tensor_set *set)
{
    double elements[DTYPE_COUNT] = {0}; /* unknown types count as DTYPE_INVALID */
    double total = 0;
    double bytes = 0;
    for (size_t i = 0; i < set->count; i++) {
        const struct tensor *tensor = &set->tensors[i];
        elements[tensor->dtype < DTYPE_COUNT ? tensor->dtype : DTYPE_INVALID] +=
            (double)tensor->elements;
        total += (double)tensor->elements;
        bytes += (double)dtype_stored_size(tensor_dtype(tensor), tensor->elements);
    }
    bool has_size = total > 0 && elements[DTYPE_INVALID] == 0;
    for (uint32_t dtype = most_used(elements); elements[dtype] > 0; dtype = most_used(elements)) {
        double percent = 100 * elements[dtype] / total;
        start_item(text);
        buffer_printf(text, "%s %s%%", dtype ? dtype_of(dtype)->name : "unknown",
                      percent < 0.1 ? "<0.1" : real_format(percent, 'f', 1).text);
        elements[dtype] = 0;
    }
    if (has_size)
        buffer_printf(text, "; %s bits a value", real_format(8 * bytes / total, 'f', 2).text);
}

bool gguf_describe(const struct model *model, fact_visitor *visit, void *context,
                   struct error *error)
{
    const struct gguf_model *own = model->own;
    const struct gguf_metadata *metadata = &own->metadata;
    AUTO(lines_free) struct lines lines = {.visit = visit, .context = context};
    struct buffer *text = &lines.text;
    if (own->version)
        buffer_printf(text, "%" PRIu32 "%s", own->version,
                      metadata->is_big_endian ? ", big-endian" : "");
    end_line(&lines, "Version");
    if (own->part_count)
        buffer_add_decimal(text, own->part_count);
    end_line(&lines, "Shards");
    buffer_add_span(text, gguf_text_of(gguf_find(metadata, "general.name")));
    end_line(&lines, "Name");
    buffer_add_span(text, gguf_text_of(gguf_find(metadata, "general.architecture")));
    end_line(&lines, "Architecture");
    print_sizes(text, metadata);
    end_line(&lines, "Sizes");
    print_mix(text, &model->tensors);
    end_line(&lines, "Types");
    return buffer_ok(text, error);
}
