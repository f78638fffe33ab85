#include "formats/hub/weights.h"

#include "base/escape.h"
#include "base/path.h"
#include "formats/hub/config.h"
#include "formats/hub/names.h"
#include "formats/hub/trainer.h"
#include "formats/registry.h"

static bool is_loadable(const struct listing *folder, const struct listed_name *entry,
                        struct weights_name *parsed)
{
    if (entry->type == DT_DIR || !parse_weights_name(entry->name, parsed))
        return false;
    return listing_has(folder, parsed->library->config_name) || is_trainer_step(folder);
}

const char *weights_in(const struct listing *folder, const char *variant)
{
    const char *best = NULL;
    size_t best_precedence = SIZE_MAX;
    for (size_t i = 0; i < folder->count; i++) {
        struct weights_name parsed;
        if (is_loadable(folder, &folder->names[i], &parsed) &&
            span_is(parsed.variant, variant ? variant : "") &&
            parsed.precedence < best_precedence) {
            best = folder->names[i].name.data;
            best_precedence = parsed.precedence;
        }
    }
    return best;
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

/* A config may name the weights itself. Leaves `*name` as it is if this one does not. */
static bool ask_config(const struct listing *folder, const char **name, struct arena *arena,
                       struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    if (!listing_has(folder, CONFIG_NAME))
        return true;
    const struct model_config *config =
        config_read(folder->store, folder->directory, CONFIG_NAME, &scratch, error);
    if (!config)
        return false;
    struct span named = weights_named_by(config);
    if (named.size)
        *name = arena_copy(arena, named, error);
    return !named.size || *name;
}

static bool is_rival(const struct listed_name *entry, const char *chosen)
{
    struct span name = entry->name;
    if (span_is(name, chosen) || formats_is_companion(name))
        return false;
    if (parse_weights_name(name, &(struct weights_name){0}) ||
        parse_step_name(name, &(uint64_t){0}))
        return true;
    return formats_by_name(name.data) && !is_weights_file(name);
}

static bool explain_choice(const struct listing *folder, const char *chosen,
                           struct location *location, struct arena *arena, struct error *error)
{
    AUTO(buffer_free) struct buffer rivals = {0};
    size_t count = 0;
    for (size_t i = 0; i < folder->count; i++)
        if (is_rival(&folder->names[i], chosen))
            list_for_message(&rivals, count++, folder->names[i].name.data);
    if (!count)
        return true;
    location->notice = arena_printf(arena, error, "chose %s, as from_pretrained does, over %s",
                                    location->path, buffer_text(&rivals));
    return location->notice;
}

/* For a folder without the weights that are wanted. */
static bool explain_absence(const struct listing *folder, struct claim *claim, struct arena *arena,
                            struct error *error)
{
    AUTO(buffer_free) struct buffer variants = {0};
    const char *wanted = store_variant(folder->store);
    size_t variant_count = list_variants(&variants, folder);
    if (wanted && (variant_count || weights_in(folder, NULL)))
        return fail(error, ERROR_NOT_FOUND, "%s has no variant %s; %s%s", folder->directory, wanted,
                    variant_count ? "choose among " : "it has none, so leave out variant=",
                    buffer_text(&variants));
    const char *shard = listing_has(folder, CONFIG_NAME) ? first_weights_file(folder) : NULL;
    if (variant_count)
        claim->location.notice = arena_printf(
            arena, error, "%s has only variants of its weights, which -o variant= picks: %s. ",
            folder->directory, buffer_text(&variants));
    else if (shard && span_contains(span_of(shard), "-of-"))
        claim->location.notice =
            arena_printf(arena, error,
                         "%s has shards such as %s, but not the .index.json that lists them; copy "
                         "that from the same save. ",
                         folder->directory, shard);
    else
        return true;
    return claim->location.notice;
}

bool claim_weights(const struct listing *folder, bool only_saves, struct claim *claim,
                   struct arena *arena, struct error *error)
{
    const char *name = weights_in(folder, store_variant(folder->store));
    if (!ask_config(folder, &name, arena, error))
        return false;
    if (!name)
        return explain_absence(folder, claim, arena, error);
    if (only_saves) {
        claim->location.path = path_join(folder->directory, name, arena, error);
        return claim->location.path;
    }
    return locate_weights(folder, name, &claim->location, arena, error) &&
           explain_choice(folder, name, &claim->location, arena, error);
}
