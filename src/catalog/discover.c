#include "catalog/discover.h"

#include "base/interrupt.h"
#include "base/limits.h"
#include "base/path.h"
#include "catalog/examine.h"
#include "formats/folder_rules.h"

struct folder {
    struct listing listing;
    const char *name;                  /* below the top, which is "." */
    size_t first_found;                /* what was found in it and below starts here */
    size_t first_examined;             /* and its own files here */
    size_t first_empty;                /* and the empty folders below it here */
    const struct format *named_format; /* of the models that a survey has found in it, or NULL */
    struct named_model own; /* the model that the folder itself is; its name is NULL if none */
};

static bool is_top(const struct folder *folder)
{
    return strcmp(folder->name, ".") == 0;
}

static size_t found_count(const struct discovery *discovery)
{
    return BUFFER_COUNT(&discovery->found, struct discovered);
}

static size_t examined_count(const struct discovery *discovery)
{
    return BUFFER_COUNT(&discovery->examined, struct examined);
}

static size_t empty_count(const struct discovery *discovery)
{
    return BUFFER_COUNT(&discovery->empty_folders, const char *);
}

static bool add(struct discovery *discovery, const struct folder *folder, const char *name,
                const struct location *location, bool is_by_name, struct error *error)
{
    const char *path =
        name ? path_join(folder->name, name, &discovery->arena, error) : folder->name;
    if (!path)
        return false;
    struct discovered found = {
        .name = span_of(path), .location = *location, .is_by_name = is_by_name};
    BUFFER_PUSH(&discovery->found, found);
    return buffer_ok(&discovery->found, error);
}

static bool is_confirmed(const struct discovery *discovery, const struct folder *folder,
                         const struct named_model *model)
{
    size_t count = examined_count(discovery) - folder->first_examined;
    if (!model->is_guess || !count)
        return !model->is_guess;
    const struct examined *files = BUFFER_ITEMS(&discovery->examined, struct examined);
    const struct examined *file = span_search(span_of(model->location.path),
                                              files + folder->first_examined, count, sizeof *file);
    return file && file->identity.is_certain &&
           file->identity.location.format == model->location.format;
}

static bool add_claimant(struct discovery *discovery, const struct folder *folder,
                         struct error *error)
{
    const char *path = arena_copy(&discovery->arena, span_of(folder->listing.directory), error);
    BUFFER_PUSH(&discovery->claimants, path);
    return path && buffer_ok(&discovery->claimants, error);
}

static bool add_named(struct discovery *discovery, struct folder *folder, struct error *error)
{
    AUTO(survey_free) struct survey survey = {0};
    if (!formats_survey(&folder->listing, &survey, &discovery->arena, error))
        return false;
    if (survey.needs_claim && !is_top(folder) && !add_claimant(discovery, folder, error))
        return false;
    for (size_t i = 0; i < BUFFER_COUNT(&survey.models, struct named_model); i++) {
        const struct named_model *model = &BUFFER_ITEMS(&survey.models, struct named_model)[i];
        if (!is_confirmed(discovery, folder, model))
            continue;
        folder->named_format = model->location.format;
        if (model->is_folder)
            folder->own = *model;
        else if (!add(discovery, folder, model->name, &model->location, true, error))
            return false;
    }
    return true;
}

/* Another file of the named models' format, such as a graph beside checkpoints, is a byproduct. */
static bool add_examined(struct discovery *discovery, struct folder *folder, struct error *error)
{
    for (size_t i = folder->first_examined; i < examined_count(discovery); i++) {
        const struct examined *file = &BUFFER_ITEMS(&discovery->examined, struct examined)[i];
        const struct location *location = &file->identity.location;
        if (!location->format || file->identity.is_accessory ||
            location->format == folder->named_format)
            continue;
        struct span parent = span_parent(file->path);
        if (location->directory && strcmp(location->path, file->path.data) != 0) {
            if (!folder->own.name)
                folder->own = (struct named_model){.location = *location, .name = "model"};
        } else if (span_equal(span_parent(span_of(location->path)), parent) &&
                   !add(discovery, folder, path_name(location->path), location, false, error)) {
            return false;
        }
    }
    return true;
}

static bool visit(struct discovery *discovery, const char *directory, const char *name, int depth,
                  struct error *error);

static bool visit_folders(struct discovery *discovery, const struct folder *folder, int depth,
                          struct error *error)
{
    const struct listing *listing = &folder->listing;
    const struct location *own = folder->own.name ? &folder->own.location : NULL;
    for (size_t i = 0; i < listing->count; i++) {
        if (discovery->enough && found_count(discovery) >= discovery->enough) {
            discovery->is_partial = true;
            break;
        }
        const struct listed_name *entry = &listing->names[i];
        if (entry->name.data[0] == '.' || span_is(entry->name, "__MACOSX") ||
            formats_own_folder(listing, entry->name, own) || !listing_is_directory(listing, entry))
            continue;
        const char *path =
            path_join(listing->directory, entry->name.data, &discovery->arena, error);
        const char *name = path_join(folder->name, entry->name.data, &discovery->arena, error);
        /* Versions are often links. Looking no deeper than one keeps out of cycles. */
        if (!path || !name ||
            !visit(discovery, path, name, entry->type == DT_LNK ? 0 : depth - 1, error))
            return false;
    }
    return true;
}

/* A model's tree has no room for other models. For named ones it moves down a level. Mere files in
 * it, such as its conversion to TFLite, do not displace it. */
static bool add_own(struct discovery *discovery, const struct folder *folder, struct error *error)
{
    bool moves_down = is_top(folder);
    for (size_t i = folder->first_found; i < found_count(discovery); i++)
        moves_down |= BUFFER_ITEMS(&discovery->found, struct discovered)[i].is_by_name;
    if (!moves_down)
        discovery->found.size = folder->first_found * sizeof(struct discovered);
    const struct location *own = &folder->own.location;
    return add(discovery, folder, moves_down ? folder->own.name : NULL, own,
               own->format->folders != NULL, error);
}

/* A folder that holds only empty folders takes their place in the list. */
static bool note_if_empty(struct discovery *discovery, const struct folder *folder,
                          struct error *error)
{
    const char *directory = folder->listing.directory;
    const char **empty = BUFFER_ITEMS(&discovery->empty_folders, const char *);
    size_t unexplained = 0;
    for (size_t i = 0; i < folder->listing.count; i++)
        unexplained += folder->listing.names[i].name.data[0] != '.';
    for (size_t i = folder->first_empty; i < empty_count(discovery); i++)
        unexplained -= span_is(span_parent(span_of(empty[i])), directory);
    if (unexplained || is_top(folder))
        return true;
    const char *path = arena_copy(&discovery->arena, span_of(directory), error);
    discovery->empty_folders.size = folder->first_empty * sizeof path;
    BUFFER_PUSH(&discovery->empty_folders, path);
    return path && buffer_ok(&discovery->empty_folders, error);
}

static bool visit(struct discovery *discovery, const char *directory, const char *name, int depth,
                  struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct folder folder = {.name = name,
                            .first_found = found_count(discovery),
                            .first_examined = examined_count(discovery),
                            .first_empty = empty_count(discovery)};
    if (!keep_going(error) ||
        !store_list(discovery->store, directory, &folder.listing, &scratch, error))
        return pass_over(discovery, error);
    discovery->entry_count += folder.listing.count;
    if (discovery->enough && discovery->entry_count > LIMIT_FILES_SEARCHED)
        return fail(error, ERROR_LIMIT,
                    "the search for a model has passed %d files in %s, which is the limit; name "
                    "the model itself",
                    LIMIT_FILES_SEARCHED, directory);
    if (!examine_files(discovery, &folder.listing, error) ||
        !add_named(discovery, &folder, error) || !add_examined(discovery, &folder, error))
        return false;
    if (depth > 0 && !visit_folders(discovery, &folder, depth, error))
        return false;
    return folder.own.name ? add_own(discovery, &folder, error)
                           : note_if_empty(discovery, &folder, error);
}

static int version_order(const void *a, const void *b)
{
    const struct discovered *first = a;
    const struct discovered *second = b;
    int order = strverscmp(first->name.data, second->name.data);
    order = order ? order : ORDER(second->is_by_name, first->is_by_name);
    return order ? order : strcmp(first->location.path, second->location.path);
}

bool discover(struct discovery *discovery, const char *directory, struct error *error)
{
    if (!(directory = arena_copy(&discovery->arena, span_of(directory), error)) ||
        !visit(discovery, directory, ".", discovery->depth, error))
        return false;
    sort_items(discovery->examined.data, examined_count(discovery), sizeof(struct examined),
               span_order);

    /* Every part of a model has given the whole. */
    struct discovered *found = BUFFER_ITEMS(&discovery->found, struct discovered);
    size_t kept = 0;
    sort_items(found, found_count(discovery), sizeof *found, version_order);
    for (size_t i = 0; i < found_count(discovery); i++)
        if (!kept || strcmp(found[i].location.path, found[kept - 1].location.path) != 0 ||
            found[i].is_by_name != found[kept - 1].is_by_name)
            found[kept++] = found[i];
    discovery->found.size = kept * sizeof *found;
    return true;
}
