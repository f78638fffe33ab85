#include "formats/hub/weights.h"

#include "base/escape.h"
#include "base/path.h"
#include "formats/hub/config.h"
#include "formats/hub/sizes.h"
#include "formats/hub/trainer.h"
#include "formats/registry.h"
#include "model/json.h"

static bool is_loadable(const struct listing *folder, const struct listed_name *entry,
                        struct weights_name *parsed)
{
    if (entry->type == DT_DIR || !parse_weights_name(entry->name, parsed))
        return false;
    return listing_has(folder, parsed->library->config_name) || is_trainer_step(folder) ||
           is_trainer_run(folder);
}

/* The weights of the preferred library, which may be NULL, go before any others. */
static const char *choose(const struct listing *folder, const char *variant,
                          const struct hub_library *preferred)
{
    const char *best = NULL;
    size_t best_precedence = SIZE_MAX;
    for (size_t i = 0; i < folder->count; i++) {
        struct weights_name parsed;
        if (!is_loadable(folder, &folder->names[i], &parsed) ||
            !span_is(parsed.variant, variant ? variant : ""))
            continue;
        size_t precedence = parsed.precedence + (parsed.library == preferred ? 0 : SIZE_MAX / 2);
        if (precedence < best_precedence) {
            best = folder->names[i].name.data;
            best_precedence = precedence;
        }
    }
    return best;
}

const char *weights_in(const struct listing *folder, const char *variant)
{
    return choose(folder, variant, NULL);
}

size_t list_variants(struct buffer *list, const struct listing *folder)
{
    AUTO(buffer_free) struct buffer found = {0};
    for (size_t i = 0; i < folder->count; i++) {
        struct weights_name parsed;
        if (is_loadable(folder, &folder->names[i], &parsed) && parsed.variant.size)
            BUFFER_PUSH(&found, parsed.variant);
    }
    struct span *variants = BUFFER_ITEMS(&found, struct span);
    size_t count = BUFFER_COUNT(&found, struct span);
    sort_items(variants, count, sizeof *variants, span_order);
    count = drop_repeats(variants, count, sizeof *variants, span_order);
    for (size_t i = 0; i < count; i++)
        list_for_message(list, i, show(variants[i]).text);
    return count;
}

bool locate_weights(const struct listing *folder, const char *name, struct location *location,
                    struct arena *arena, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    const char *path = path_join(folder->directory, name, arena, error);
    if (!path)
        return false;
    struct bid bid;
    const struct source *source = store_open(folder->store, path, &scratch, error);
    bool is_probed = source && formats_probe(folder->store, source, location, &bid, arena, error);
    if (!is_probed && !error_is_permanent(error))
        return false;
    if (is_probed && bid.certainty > CERTAINTY_LIKELY)
        return formats_resolve(path, location, arena, error);
    struct weights_name parsed = {0};
    parse_weights_name(span_of(name), &parsed);
    const char *usual_name = parsed.is_pickled ? "pytorch_model.bin" : "model.safetensors";
    *location = (struct location){
        .store = folder->store, .format = formats_by_name(usual_name), .path = path};
    return true;
}

static bool is_rival(struct span name, const char *chosen)
{
    struct weights_name parsed;
    if (span_is(name, chosen) || formats_is_companion(name))
        return false;
    if (parse_weights_name(name, &parsed))
        return parsed.library != &peft_library ||
               span_starts_with(span_of(chosen), peft_library.stem);
    return is_step_name(name) || (formats_by_name(name.data) && !is_weights_file(name));
}

static bool explain_choice(const struct listing *folder, const char *chosen,
                           struct location *location, struct arena *arena, struct error *error)
{
    AUTO(buffer_free) struct buffer rivals = {0};
    size_t count = 0;
    for (size_t i = 0; i < folder->count; i++)
        if (is_rival(folder->names[i].name, chosen))
            list_for_message(&rivals, count++, folder->names[i].name.data);
    bool has_adapter = listing_has(folder, peft_library.config_name) &&
                       !span_starts_with(span_of(chosen), peft_library.stem);
    if (!count && !has_adapter)
        return true;
    location->notice = arena_printf(
        arena, error, "chose %s, as from_pretrained does%s%s%s", location->path,
        count ? ", over " : "", buffer_text(&rivals),
        has_adapter ? "; the adapter beside it, which that would add, is not applied" : "");
    return location->notice;
}

/* For a folder without the weights that are wanted. */
static bool explain_absence(const struct listing *folder, const json_t *settings,
                            struct claim *claim, struct arena *arena, struct error *error)
{
    AUTO(buffer_free) struct buffer variants = {0};
    const char *path = folder->directory;
    const char *wanted = store_variant(folder->store);
    size_t variant_count = list_variants(&variants, folder);
    if (wanted && (variant_count || weights_in(folder, NULL)))
        return fail(error, ERROR_NOT_FOUND, "%s has no variant %s; %s%s", path, wanted,
                    variant_count ? "choose among " : "it has none, so leave out variant=",
                    buffer_text(&variants));
    const char *shard = settings ? first_weights_file(folder) : NULL;
    claim->lacks_weights = is_library_config(settings) && !may_hold_weights(folder);
    const char **notice = &claim->location.notice;
    if (variant_count)
        *notice = arena_printf(arena, error,
                               "%s has only variants of its weights, which -o variant= picks: %s. ",
                               path, buffer_text(&variants));
    else if (shard && is_shard_name(span_of(shard)))
        *notice =
            arena_printf(arena, error,
                         "%s has shards such as %s, but not the .index.json that lists them; copy "
                         "that from the same save. ",
                         path, shard);
    else if (claim->lacks_weights)
        *notice =
            arena_printf(arena, error,
                         "%s has a model's config, but no model.safetensors or other weights; "
                         "download or copy those. ",
                         path);
    else
        return true;
    return *notice;
}

bool claim_weights(const struct listing *folder, bool only_saves, struct claim *claim,
                   struct arena *arena, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    const struct model_config *config = &(struct model_config){0};
    if (listing_has(folder, CONFIG_NAME))
        config = config_read(folder->store, folder->directory, CONFIG_NAME, &scratch, error);
    if (!config)
        return false;
    bool is_of_transformers = json_text(config->settings, "model_type").size;
    const char *name = weights_named_by(config).data;
    if (!*name)
        name = choose(folder, store_variant(folder->store),
                      is_of_transformers ? &transformers_library : NULL);
    if (!name)
        return explain_absence(folder, config->settings, claim, arena, error);
    if (only_saves) {
        claim->location.path = path_join(folder->directory, name, arena, error);
        return claim->location.path;
    }
    return locate_weights(folder, name, &claim->location, arena, error) &&
           explain_choice(folder, name, &claim->location, arena, error);
}
