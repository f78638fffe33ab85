#include "catalog/ruins.h"

#include "base/path.h"
#include "catalog/lost_folders.h"
#include "formats/foreign.h"
#include "formats/registry.h"

/* The format of the model that the file was, or NULL if it is no ruin. */
static const struct format *ruined_format(const struct examined *file)
{
    const struct identity *identity = &file->identity;
    const char *name = path_name(file->path.data);
    if (identity->location.format || identity->is_archive || formats_is_companion(span_of(name)))
        return NULL;
    const struct format *format = formats_by_name(name);
    if (!format)
        return NULL;
    return is_void(identity->foreign) || is_named_as(format->names.models, name) ? format : NULL;
}

static struct span extension_of(const char *path)
{
    return span_after_last(span_of(path_name(path)), '.');
}

/* A model reports the loss of its own files itself. */
static bool is_part_of(const struct examined *file, const struct location *model)
{
    if (model->directory)
        return path_is_within(file->path.data, model->directory) ||
               strcmp(model->directory, ".") == 0;
    bool is_beside = span_equal(span_parent(file->path), span_parent(span_of(model->path)));
    bool is_shard = is_named_as(model->format->names.shards, file->path.data);
    return is_beside && is_shard && span_is(extension_of(model->path), "json");
}

static bool is_preferred(const struct location *model)
{
    return is_named_as(model->format->names.preferred, model->path);
}

/* A repository has its model in several formats. Loaders prefer one, and a clone often fetches only
 * the one that is wanted. */
static bool is_other_edition(const struct examined *file, const struct format *format,
                             const struct location *model)
{
    if (format->names.preferred ||
        span_equal(extension_of(file->path.data), extension_of(model->path)))
        return false;
    struct span name = span_of(path_name(model->path));
    struct span stem = span_before(span_of(path_name(file->path.data)), '.');
    bool is_named_alike = model->directory || span_contains(name, "model") ||
                          span_equal(span_before(name, '.'), stem);
    return is_preferred(model) ||
           (is_named_alike && file->identity.foreign.code == ERROR_LFS_POINTER);
}

/* If there is one outside the claimed folders, the error says so. */
static bool has_empty_step(const struct discovery *discovery, const struct candidates *candidates,
                           struct error *error)
{
    const char **empty = BUFFER_ITEMS(&discovery->empty_folders, const char *);
    for (size_t i = 0; i < BUFFER_COUNT(&discovery->empty_folders, const char *); i++)
        if (!candidates_have_claimed(candidates, span_of(empty[i])) &&
            is_empty_step(discovery, empty[i], error))
            return true;
    return false;
}

bool rule_out_ruins(const struct discovery *discovery, const struct candidates *candidates,
                    struct location *only, struct arena *arena, struct error *error)
{
    if (candidates->unmet.has_ruin && !is_preferred(only))
        return fail(error, ERROR_NOT_FOUND, "%sIf you meant %s, name it",
                    candidates->unmet.location.notice, only->path);
    const struct examined *files = BUFFER_ITEMS(&discovery->examined, struct examined);
    const struct examined *passed_over = NULL;
    for (size_t i = 0; i < BUFFER_COUNT(&discovery->examined, struct examined); i++) {
        const struct examined *file = &files[i];
        const struct format *format = ruined_format(file);
        if (!format || is_part_of(file, only) ||
            candidates_have_claimed(candidates, span_parent(file->path)))
            continue;
        if (!is_other_edition(file, format, only)) {
            struct error cause;
            refuse_foreign(file->path.data, file->identity.foreign, "a model", &cause);
            return fail(error, cause.code, "%s. If you meant %s, name it", cause.message,
                        only->path);
        }
        passed_over = passed_over ? passed_over : file;
    }
    if (discovery->failure)
        (void)fail_with(error, discovery->failure);
    else if (passed_over)
        refuse_foreign(passed_over->path.data, passed_over->identity.foreign, "a model", error);
    else if (!has_empty_step(discovery, candidates, error))
        return true;
    if (only->notice)
        only->notice = arena_printf(arena, error, "%s. %s", error->message, only->notice);
    else
        only->notice = arena_printf(arena, error, "chose %s, the only model that was read: %s",
                                    only->path, error->message);
    return only->notice;
}

bool is_lost_model(const struct discovery *discovery, const struct examined *file, bool *is_lost,
                   struct error *error)
{
    const struct discovered *found = BUFFER_ITEMS(&discovery->found, struct discovered);
    *is_lost = ruined_format(file);
    for (size_t i = 0; *is_lost && i < BUFFER_COUNT(&discovery->found, struct discovered); i++)
        *is_lost = !is_part_of(file, &found[i].location);
    if (!*is_lost)
        return true;
    AUTO(arena_free) struct arena scratch = {0};
    struct claim claim;
    const char *folder = path_directory(file->path.data, &scratch, error);
    if (!folder || !formats_claim(discovery->store, folder, false, &claim, &scratch, error))
        return error_is_permanent(error);
    *is_lost = !claim.location.path || span_is(file->path, claim.location.path);
    return true;
}
