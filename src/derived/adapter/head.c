#include "derived/adapter/head.h"

#include "base/escape.h"
#include "derived/adapter/settings.h"
#include "model/json.h"
#include "model/python_json.h"

#define SETTING "\"tie_word_embeddings\""

bool is_unstored_twin(const struct model *base, struct span module, struct shape shape)
{
    const struct tensor *table = base->config ? base->config->table_as_head : NULL;
    return table && shape_equal(shape, table->shape) &&
           span_among(span_after_last(module, '.'),
                      WORDS("decoder", "embed_out", "embed_tokens", "lm_head", "output_projection",
                            "proj_out"));
}

/* peft records the task, or else the class. */
static bool was_trained_with_head(const struct model *base, const struct adapter *adapter)
{
    json_t *settings = adapter->model->config->settings;
    struct span task = json_text(settings, "task_type");
    struct span class = json_text(json_object_get(settings, "auto_mapping"), "base_model_class");
    if (task.size)
        return span_ends_with(task, "_LM");
    if (!class.size)
        class = span_of_json(
            json_array_get(json_object_get(base->config->settings, "architectures"), 0));
    return span_contains_any(class, WORDS("LM", "ForConditionalGeneration", "ForPreTraining"));
}

bool name_parted_head(const struct model *base, const struct adapter *adapter, struct span *key,
                      struct error *error)
{
    struct span table = base->config->table_as_head->key;
    *key = SPAN("");
    if (!was_trained_with_head(base, adapter))
        return true;
    if (!span_ends_with(table, "wte.weight") &&
        !span_among(table, WORDS("embed_tokens.weight", "model.embed_tokens.weight")))
        return fail(error, ERROR_UNSUPPORTED,
                    "%s replaces %s, but not the head that is tied to it, whose name %s does not "
                    "record; " MERGE_WITH_PEFT,
                    adapter->model->location.path, show(table).text, base->location.path);
    *key = SPAN("lm_head.weight");
    return true;
}

static void print_untied(struct buffer *out, const char *text, bool is_stated_at_top)
{
    const char *brace = strchr(text, '{');
    buffer_add_text(out, is_stated_at_top ? "{" : "{\n  " SETTING ": false,");
    text = brace ? brace + 1 : text;
    for (const char *found; (found = strstr(text, SETTING));) {
        const char *value = found + strlen(SETTING);
        value += strspn(value, ": \t\r\n");
        buffer_add(out, text, (size_t)(value - text));
        text = value;
        if (span_starts_with(span_of(value), "true")) {
            buffer_add_text(out, "false");
            text += strlen("true");
        }
    }
    buffer_add_text(out, text);
}

bool untie_config(struct model_config *config, struct arena *arena, struct error *error)
{
    AUTO(buffer_free) struct buffer untied = {0};
    const struct source *old = config->source;
    if (json_object_get(config->settings, "d_kv"))
        return fail(error, ERROR_UNSUPPORTED,
                    "the adapter parts weights that %s ties, and T5 scales its output only while "
                    "they are tied; " MERGE_WITH_PEFT,
                    config->path);
    AUTO(free_pointer) char *text = calloc(old->size + 1, 1);
    if (!text)
        return fail_memory(error);
    if (!source_read(old, 0, text, old->size, error))
        return false;
    print_untied(&untied, text, json_object_get(config->settings, "tie_word_embeddings"));
    if (!buffer_ok(&untied, error))
        return false;
    config->settings = python_json_parse(buffer_span(&untied), config->path, arena, error);
    if (!config->settings)
        return false;
    config->source = config_rewritten(config, &untied, arena, error);
    return config->source;
}
