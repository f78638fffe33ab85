#include "catalog/refuse.h"

#include "archive/zip.h"
#include "base/path.h"
#include "catalog/discover.h"
#include "catalog/remote.h"
#include "formats/foreign.h"
#include "formats/registry.h"

#define NEIGHBOURS_WANTED 13

bool refuse_missing(struct store *store, const char *path, struct error *error)
{
    if (is_url(path))
        return refuse_url(path, error);
    AUTO(discovery_free) struct discovery beside = {.store = store, .enough = NEIGHBOURS_WANTED};
    AUTO(buffer_free) struct buffer models = {0};
    const char *directory = path_directory(path, &beside.arena, error);
    if (directory && store_enter(store, directory, error))
        discover(&beside, directory, error);
    for (size_t i = 0; i < BUFFER_COUNT(&beside.found, struct discovered); i++)
        list_for_message(&models, i,
                         BUFFER_ITEMS(&beside.found, struct discovered)[i].location.path);
    return fail(error, ERROR_NOT_FOUND, "%s: no such file, directory or checkpoint prefix; %s%s",
                path, models.size ? "try " : "check the path", buffer_text(&models));
}

static struct fault name_by_description(struct store *store, const char *path)
{
    struct span stem = span_of(path);
    for (const char *const *ending = description_endings(&stem); ending && *ending; ending++) {
        AUTO(arena_free) struct arena scratch = {0};
        struct error ignored;
        struct identity identity;
        const char *beside =
            arena_printf(&scratch, &ignored, "%.*s%s", (int)stem.size, stem.data, *ending);
        if (beside && identify(store, beside, &identity, &scratch, &ignored) &&
            identity.foreign.code == ERROR_UNSUPPORTED)
            return identity.foreign;
    }
    return (struct fault){0};
}

/* The last part of a split zip starts with any bytes at all, and only its end tells what it is. */
bool refuse_file(struct store *store, const char *path, struct fault foreign, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    const struct source *source = store_open(store, path, &scratch, error);
    if (source && !zip_read(source, &scratch, error) && error->code == ERROR_UNSUPPORTED)
        return false;
    if (!foreign.message)
        foreign = name_by_description(store, path);
    return refuse_foreign(path, foreign, "a model", error);
}

/* How likely a file is to be what the user took for a model. */
enum likeness {
    LIKE_NOTHING,
    LIKE_DOCUMENT,
    LIKE_MODEL,
    LIKE_POINTER
};

static enum likeness likeness_of(const struct examined *file)
{
    static const char *const of_archives[] = {"zip", "gz", "tgz", "tar", NULL};
    static const char *const of_documents[] = {"json", "html", "xml", "md", "txt", "ipynb", NULL};
    struct span name = span_of(path_name(file->path.data));
    struct span extension = span_after_last(name, '.');
    if (file->identity.location.format || formats_is_companion(name))
        return LIKE_NOTHING;
    if (file->identity.foreign.code == ERROR_LFS_POINTER)
        return LIKE_POINTER;
    if (formats_by_name(name.data) || span_among(extension, of_archives))
        return LIKE_MODEL;
    if (file->identity.foreign.code != ERROR_UNSUPPORTED)
        return LIKE_NOTHING;
    return span_among(extension, of_documents) || span_contains(name, "tfevents") ? LIKE_DOCUMENT
                                                                                  : LIKE_MODEL;
}

bool refuse_folder(const char *directory, const struct discovery *discovery, const char *history,
                   struct error *error)
{
    const struct examined *files = BUFFER_ITEMS(&discovery->examined, struct examined);
    const struct examined *likeliest = NULL;
    for (size_t i = 0; i < BUFFER_COUNT(&discovery->examined, struct examined); i++)
        if (likeness_of(&files[i]) > (likeliest ? likeness_of(likeliest) : LIKE_NOTHING))
            likeliest = &files[i];
    if (!likeliest && !discovery->failure && discovery->found.size)
        return fail(
            error, ERROR_NOT_FOUND,
            "%s%s holds what goes with a model, but not the model; copy that there, or name "
            "%s to open it all the same",
            history, directory, BUFFER_ITEMS(&discovery->found, struct discovered)->location.path);
    if (!likeliest && !discovery->failure)
        return fail(error, ERROR_NOT_FOUND,
                    "%s%s holds no SavedModel, checkpoint or other model; see MODELS in smfs(1) "
                    "for what it can be",
                    history, directory);
    if (!discovery->failure && likeliest->identity.is_archive)
        return fail(error, ERROR_NOT_FOUND,
                    "%s%s holds no model but in archives, which are searched only when they are "
                    "named; try %s",
                    history, directory, likeliest->path.data);
    if (discovery->failure)
        (void)fail_with(error, discovery->failure);
    else
        refuse_file(discovery->store, likeliest->path.data, likeliest->identity.foreign, error);
    error_prefix(error, "%s%s holds no model that smfs can open: ", history, directory);
    return false;
}
