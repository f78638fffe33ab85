#include "formats/safetensors/safetensors.h"

#include "base/limits.h"
#include "formats/safetensors/header.h"
#include "formats/safetensors/write.h"
#include "formats/state_dict/json_cursor.h"
#include "formats/state_dict/roles.h"
#include "formats/state_dict/state_dict.h"

/* There is no magic number, but no other file has a small 64-bit number before JSON. */
static bool probe_file(const struct probe *probe, struct bid *bid, struct error *error)
{
    struct span text = span_from(probe->head, HEADER_START);
    while (text.size && text.data[0] && strchr(" \t\r\n", text.data[0]))
        text = span_from(text, 1);
    if (!span_starts_with(text, "{"))
        return true;
    uint64_t size;
    memcpy(&size, probe->head.data, sizeof size);
    bool has_fields =
        span_contains(text, "\"data_offsets\"") || span_contains(text, "\"__metadata__\"");
    bool is_plausible = size >= strlen("{}") && size <= LIMIT_HEADER_BYTES;
    if (has_fields && is_plausible)
        bid->certainty = CERTAINTY_SURE;
    else if (has_fields || (is_plausible && (text.size == 1 || span_starts_with(text, "{\"") ||
                                             span_starts_with(text, "{}"))))
        bid->certainty = CERTAINTY_LIKELY;
    return true;
}

static bool load_file(struct model *model, const struct source *source, struct tensor_list *list,
                      struct error *error)
{
    const struct state_dict *own = model->own;
    return safetensors_load(source, list, own->metadata, &model->problems, error);
}

static const struct shard_format shards = {".safetensors", "model.safetensors.index.json",
                                           probe_file, load_file};

static bool probe_safetensors(const struct probe *probe, struct bid *bid, struct error *error)
{
    return shards_probe(&shards, probe, bid, error);
}

static bool open_safetensors(struct model *model, struct error *error)
{
    model->own = ARENA_NEW(&model->arena, struct state_dict, 1, error);
    return model->own && state_dict_open(&shards, model, error);
}

static bool describe(const struct model *model, fact_visitor *visit, void *context,
                     struct error *error)
{
    const struct state_dict *own = model->own;
    struct span framework = json_text(own->metadata, "format");
    if (framework.size)
        visit(context, "Saved for",
              span_is(framework, "pt")   ? SPAN("PyTorch")
              : span_is(framework, "tf") ? SPAN("TensorFlow")
                                         : framework);
    return state_dict_describe(model, visit, context, error);
}

static const char *recognize(struct span head)
{
    return span_starts_with(span_from(head, HEADER_START), "{\"") ? "a safetensors file" OPEN_IT
                                                                  : NULL;
}

static const struct writer *writer_for(const char *destination, const struct model *original)
{
    return span_ends_with(span_of(destination), ".safetensors") ? &safetensors_writer : NULL;
}

const struct format safetensors_format = {
    .name = "safetensors",
    .title = "safetensors",
    .probe = probe_safetensors,
    .open = open_safetensors,
    .names = {.models = WORDS("*.safetensors"),
              .others = WORDS("*.safetensor", "*.sft"),
              .shards = WORDS("*-of-*"),
              .preferred = WORDS("model.safetensors*")},
    .recognize = recognize,
    .version = shards_version,
    .label = label_as_recorded,
    .describe = describe,
    .metadata = state_dict_metadata,
    .check = state_dict_check,
    .writer_for = writer_for,
};
