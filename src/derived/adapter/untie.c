#include "derived/adapter/untie.h"

#include "model/python_json.h"

#define SETTING "\"tie_word_embeddings\""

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
    AUTO(free_pointer) char *text = calloc(old->size + 1, 1);
    if (!text)
        return fail_memory(error);
    if (!source_read(old, 0, text, old->size, error))
        return false;
    print_untied(&untied, text, json_object_get(config->settings, "tie_word_embeddings"));
    const struct span *bytes = arena_adopt_text(arena, &untied, error);
    struct source *new = bytes ? ARENA_NEW(arena, struct source, 1, error) : NULL;
    if (!new)
        return false;
    *new = source_in_memory(*bytes, config->path);
    new->withheld = old->withheld;
    config->source = new;
    config->settings = python_json_parse(*bytes, config->path, arena, error);
    return config->settings;
}
