#include "formats/folder_rules.h"

#include "formats/registry.h"

const char *model_file_in(const struct listing *folder)
{
    for (const struct listed_name *entry = folder->names;
         entry && entry < folder->names + folder->count; entry++)
        if (entry->type != DT_DIR && entry->name.data[0] != '.' &&
            formats_by_name(entry->name.data) && !formats_is_companion(entry->name))
            return entry->name.data;
    return NULL;
}

bool locate_as_folder(struct location *location, const char *folder, struct arena *arena,
                      struct error *error)
{
    location->path = arena_copy(arena, span_of(folder), error);
    location->directory = location->path;
    return location->path;
}

bool claim_as_folder(struct claim *claim, const struct listing *folder, struct arena *arena,
                     struct error *error)
{
    const char *rival = model_file_in(folder);
    if (!locate_as_folder(&claim->location, folder->directory, arena, error))
        return false;
    if (!rival)
        return true;
    claim->location.notice =
        arena_printf(arena, error, "chose the checkpoint that %s is, over the file %s in it",
                     folder->directory, rival);
    return claim->location.notice;
}

static void complete(struct location *location, struct store *store, const struct format *finder)
{
    location->store = store;
    if (location->path && !location->format)
        location->format = finder;
}

bool formats_claim(struct store *store, const char *directory, bool only_saves, struct claim *claim,
                   struct arena *arena, struct error *error)
{
    struct listing folder;
    *claim = (struct claim){0};
    if (!store_list(store, directory, &folder, arena, error))
        return false;
    for (const struct format *const *format = all_formats; *format && !claim_is_made(claim);
         format++) {
        const struct folder_rules *rules = (*format)->folders;
        struct claim offer = {0};
        if (rules && !rules->claim(&folder, only_saves, &offer, arena, error))
            return false;
        complete(&offer.location, store, *format);
        if (claim_is_made(&offer) || !claim->location.notice)
            *claim = offer;
    }
    return true;
}

bool formats_survey(const struct listing *folder, struct survey *survey, struct arena *arena,
                    struct error *error)
{
    size_t done = 0;
    for (const struct format *const *format = all_formats; *format; format++) {
        const struct folder_rules *rules = (*format)->folders;
        if (rules && !rules->survey(folder, survey, arena, error))
            return false;
        struct named_model *models = BUFFER_ITEMS(&survey->models, struct named_model);
        for (; done < BUFFER_COUNT(&survey->models, struct named_model); done++)
            complete(&models[done].location, folder->store, *format);
    }
    return buffer_ok(&survey->models, error);
}

static bool resolve_as(const struct format *format, const char *path, struct location *location,
                       struct arena *arena, struct error *error)
{
    if (!format->folders || !format->folders->resolve)
        return true;
    struct location found = {0};
    if (!format->folders->resolve(location->store, path, &found, arena, error))
        return false;
    complete(&found, location->store, format);
    *location = found;
    return true;
}

bool formats_resolve(const char *path, struct location *location, struct arena *arena,
                     struct error *error)
{
    if (location->format)
        return resolve_as(location->format, path, location, arena, error);
    for (const struct format *const *format = all_formats; *format && !location->format; format++)
        if (!resolve_as(*format, path, location, arena, error))
            return false;
    return true;
}

bool formats_is_prefix(struct store *store, const char *path)
{
    for (const struct format *const *format = all_formats; *format; format++) {
        const struct folder_rules *rules = (*format)->folders;
        if (rules && rules->is_prefix && rules->is_prefix(store, path))
            return true;
    }
    return false;
}

bool formats_own_file(const struct listing *folder, struct span name)
{
    for (const struct format *const *format = all_formats; *format; format++) {
        const struct folder_rules *rules = (*format)->folders;
        if (rules && rules->owns_file && rules->owns_file(folder, name))
            return true;
    }
    return false;
}

bool formats_own_folder(const struct listing *above, struct span name,
                        const struct location *parent)
{
    for (const struct format *const *format = all_formats; *format; format++) {
        const struct folder_rules *rules = (*format)->folders;
        if (rules && rules->owns_folder && rules->owns_folder(above, name, parent))
            return true;
    }
    return false;
}

const char *formats_join_ranks(const char *path, const char *other)
{
    const char *advice = NULL;
    for (const struct format *const *format = all_formats; *format && !advice; format++) {
        const struct folder_rules *rules = (*format)->folders;
        if (rules && rules->join_ranks)
            advice = rules->join_ranks(path, other);
    }
    return advice;
}

bool location_is_finished(const struct location *location, const struct model_version *version,
                          bool *is_finished, struct error *error)
{
    const struct folder_rules *rules = location->format->folders;
    *is_finished = true;
    return !rules || !rules->is_finished ||
           rules->is_finished(location, version, is_finished, error);
}
