#include "formats/hub/describe.h"

#include "formats/hub/sizes.h"
#include "model/json.h"

#include <inttypes.h>

#define MOST_TARGETS_SHOWN 12

static const struct {
    enum model_size size;
    const char *before;
    const char *after;
} shown_sizes[] = {
    {SIZE_LAYERS, "", " layers"},
    {SIZE_DECODER_LAYERS, "", " decoder layers"},
    {SIZE_HIDDEN, "hidden ", ""},
    {SIZE_HEADS, "", " heads"},
    {SIZE_KEY_HEADS, "", " key-value heads"},
    {SIZE_FEED_FORWARD, "feed-forward ", ""},
    {SIZE_EXPERTS, "", " experts"},
    {SIZE_VOCABULARY, "vocabulary ", ""},
    {SIZE_POSITIONS, "", " positions"},
    {SIZE_IN_CHANNELS, "", " input channels"},
    {SIZE_CROSS_ATTENTION, "cross-attention ", ""},
};

/* Each is followed by a comma. */
static void print_sizes(struct buffer *out, const json_t *settings, size_t most)
{
    for (size_t i = 0; i < COUNT_OF(shown_sizes) && most; i++) {
        int64_t value = stated_size(settings, shown_sizes[i].size).value;
        if (!value)
            continue;
        buffer_printf(out, "%s%" PRId64 "%s", shown_sizes[i].before, value, shown_sizes[i].after);
        out->size -= value == 1 && span_ends_with(buffer_span(out), "s");
        buffer_add_text(out, ", ");
        most--;
    }
}

static void visit_list(const char *label, struct buffer *list, fact_visitor *visit, void *context)
{
    struct span text = buffer_span(list);
    span_strip_suffix(&text, ", ");
    if (text.size)
        visit(context, label, text);
    list->size = 0;
}

static void print_setting(struct buffer *out, const char *name, const json_t *value)
{
    if (json_is_number(value))
        buffer_printf(out, "%s %g, ", name, json_number_value(value));
}

/* peft saves a set, in any order, or a regular expression. */
static void print_targets(struct buffer *out, const json_t *targets)
{
    AUTO(buffer_free) struct buffer list = {0};
    buffer_add_span(out, span_of_json(targets));
    for (size_t i = 0; i < json_array_size(targets); i++) {
        struct span name = span_of_json(json_array_get(targets, i));
        BUFFER_PUSH(&list, name);
    }
    size_t count = BUFFER_COUNT(&list, struct span);
    sort_items(list.data, count, sizeof(struct span), span_order);
    for (size_t i = 0; i < MIN(count, MOST_TARGETS_SHOWN); i++) {
        buffer_add_span(out, BUFFER_ITEMS(&list, struct span)[i]);
        buffer_add_text(out, ", ");
    }
    if (count > MOST_TARGETS_SHOWN)
        buffer_printf(out, "and %zu more", count - MOST_TARGETS_SHOWN);
}

static void describe_adapter(const json_t *settings, fact_visitor *visit, void *context)
{
    AUTO(buffer_free) struct buffer text = {0};
    struct span kind = json_text(settings, "peft_type");
    buffer_add_span(&text, span_is(kind, "LORA") ? SPAN("LoRA") : kind);
    buffer_add_text(&text, ", ");
    print_setting(&text, "rank", json_object_get(settings, "r"));
    print_setting(&text, "alpha", json_object_get(settings, "lora_alpha"));
    if (json_object_size(json_object_get(settings, "rank_pattern")) ||
        json_object_size(json_object_get(settings, "alpha_pattern")))
        buffer_add_text(&text, "with exceptions for some modules, ");
    if (json_is_true(json_object_get(settings, "use_rslora")))
        buffer_add_text(&text, "rank-stabilized, ");
    if (json_is_true(json_object_get(settings, "use_dora")))
        buffer_add_text(&text, "DoRA, ");
    visit_list("Adapter", &text, visit, context);
    print_targets(&text, json_object_get(settings, "target_modules"));
    visit_list("Targets", &text, visit, context);
    print_targets(&text, json_object_get(settings, "modules_to_save"));
    visit_list("Replaces", &text, visit, context);
    buffer_add_span(&text, json_text(settings, "base_model_name_or_path"));
    visit_list("Base", &text, visit, context);
}

static struct span name_of(const json_t *settings)
{
    struct span name = architecture_of(settings);
    if (!name.size)
        name = json_text(settings, "model_type");
    return name.size ? name : json_text(settings, "architecture"); /* as timm has it */
}

void describe_architecture(const struct model_config *config, fact_visitor *visit, void *context)
{
    static const struct {
        const char *key;
        const char *label;
    } sections[] = {{"vision_config", "Vision"},
                    {"audio_config", "Audio"},
                    {"encoder", "Encoder"},
                    {"decoder", "Decoder"}};
    AUTO(buffer_free) struct buffer text = {0};
    const json_t *settings = config ? config->settings : NULL;
    if (json_text(settings, "peft_type").size) {
        describe_adapter(settings, visit, context);
        return;
    }
    buffer_add_span(&text, name_of(settings));
    visit_list("Architecture", &text, visit, context);
    print_sizes(&text, text_settings(settings), SIZE_MAX);
    visit_list(text_section(settings) ? "Text" : "Sizes", &text, visit, context);
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        print_sizes(&text, json_object_get(settings, sections[i].key), SIZE_MAX);
        visit_list(sections[i].label, &text, visit, context);
    }
}

void print_architecture_briefly(struct buffer *out, const struct model_config *config)
{
    const json_t *settings = config ? config->settings : NULL;
    buffer_add_span(out, name_of(settings));
    buffer_add_text(out, name_of(settings).size ? ", " : "");
    print_sizes(out, text_settings(settings), 2);
}
