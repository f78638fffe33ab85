#include "formats/hub/check/sections.h"

#include "formats/hub/sizes.h"
#include "model/json.h"

#include <stdio.h>

#define VISION_WORDS WORDS("vision", "visual")
#define AUDIO_WORDS WORDS("audio")

/* Modules that have sizes of their own, which a config may state anywhere or nowhere. */
static const char *const side_words[] = {
    "adapter",   "aligner", "connector", "image",   "merger",  "mtp", "perceiver",
    "projector", "qformer", "resampler", "speech_", "vqmodel", NULL};

/* The words that mark a module which has a section of the config to itself. */
static void list_other_modules(struct buffer *words, const json_t *config)
{
    json_t *top = (json_t *)config;
    for (void *at = json_object_iter(top); at; at = json_object_iter_next(top, at)) {
        struct span word = span_of(json_object_iter_key(at));
        const json_t *value = json_object_iter_value(at);
        if (json_is_object(value) && value != text_settings(config) &&
            span_strip_suffix(&word, "_config") && word.size && !span_is(word, "quantization") &&
            words->size < KIB)
            BUFFER_PUSH(words, word);
    }
}

static bool is_of_other_module(struct span key, const struct buffer *words)
{
    for (size_t i = 0; i < BUFFER_COUNT(words, struct span); i++) {
        struct span word = BUFFER_ITEMS(words, struct span)[i];
        if (memmem(key.data, key.size, word.data, word.size))
            return true;
    }
    return span_contains_any(key, VISION_WORDS) || span_contains_any(key, AUDIO_WORDS) ||
           span_contains_any(key, side_words);
}

struct sorter {
    struct sections *sections;
    const json_t *config;
    struct stored_weights all;
    struct buffer other_modules;
    struct arena *arena;
};

static void sorter_free(struct sorter *sorter)
{
    buffer_free(&sorter->other_modules);
}

static bool belongs(const struct sorter *sorter, struct span section, struct span key)
{
    if (span_is(section, "vision_config"))
        return span_contains_any(key, VISION_WORDS);
    if (span_is(section, "audio_config"))
        return span_contains_any(key, AUDIO_WORDS);
    if (span_among(section, WORDS("encoder", "decoder"))) {
        struct span own = span_from(key, span_starts_with(key, "model.") ? strlen("model.") : 0);
        if (!span_equal(span_before(own, '.'), section))
            return false;
    }
    return !is_of_other_module(key, &sorter->other_modules);
}

/* As CLIP's older configs do with vision_config_dict. */
static bool is_overridden(const json_t *config, const char *section)
{
    char key[64];
    snprintf(key, sizeof key, "%s_dict", section ? section : "");
    return json_object_size(json_object_get(config, key));
}

static bool add_section(struct sorter *sorter, const char *name, struct error *error)
{
    const json_t *settings = name ? json_object_get(sorter->config, name) : sorter->config;
    if (!json_is_object(settings) || is_overridden(sorter->config, name))
        return true;
    struct tensor_path *items =
        ARENA_NEW(sorter->arena, struct tensor_path, sorter->all.count, error);
    if (!items)
        return false;
    struct section *section = &sorter->sections->items[sorter->sections->count++];
    *section =
        (struct section){.name = name,
                         .has_other_modules = sorter->other_modules.size,
                         .settings = settings,
                         .weights = {.items = items, .is_incomplete = sorter->all.is_incomplete}};
    for (size_t i = 0; i < sorter->all.count; i++)
        if (belongs(sorter, span_of(name ? name : ""), sorter->all.items[i].path))
            items[section->weights.count++] = sorter->all.items[i];
    return true;
}

/* A model's own code may mean anything by its settings, and so may what is built on a backbone. */
static bool is_familiar(const json_t *config)
{
    json_t *classes = json_object_get(config, "auto_map");
    for (void *at = json_object_iter(classes); at; at = json_object_iter_next(classes, at))
        if (span_starts_with(span_of(json_object_iter_key(at)), "AutoModel"))
            return false;
    return is_library_config(config) && !json_is_object(json_object_get(config, "backbone_config"));
}

bool find_sections(struct sections *sections, const json_t *config, struct stored_weights weights,
                   struct arena *arena, struct error *error)
{
    AUTO(sorter_free)
    struct sorter sorter = {.sections = sections, .config = config, .all = weights, .arena = arena};
    sections->count = 0;
    if (!is_familiar(config))
        return true;
    list_other_modules(&sorter.other_modules, config);
    if (!buffer_ok(&sorter.other_modules, error))
        return false;
    if (json_is_object(json_object_get(config, "decoder")))
        return add_section(&sorter, "decoder", error) && add_section(&sorter, "encoder", error);
    return add_section(&sorter, text_section(config), error) &&
           add_section(&sorter, "vision_config", error) &&
           add_section(&sorter, "audio_config", error);
}
