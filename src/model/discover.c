#include "model/discover.h"

#include "base/interrupt.h"

#include <dirent.h>

void discovery_free(struct discovery *discovery)
{
    buffer_free(&discovery->found);
    arena_free(&discovery->arena);
}

static bool add(struct discovery *discovery, const char *folder, const char *name,
                const struct location *location, struct error *error)
{
    const char *path = name ? path_join(folder, name, &discovery->arena, error) : folder;
    if (!path)
        return false;
    struct discovered found = {span_of(path), *location};
    BUFFER_PUSH(&discovery->found, found);
    return buffer_ok(&discovery->found, error);
}

/* Estimator exports to temp-1646034756/, and renames that when it is done. */
static bool is_passed_over(struct span name, bool in_model)
{
    static const char *const parts_of_model[] = {"variables", "assets", "assets.extra", "debug",
                                                 NULL};
    bool is_temporary = span_starts_with(name, "temp-") && name.size > 5 &&
                        strspn(name.data + 5, "0123456789") == name.size - 5;
    return is_temporary || span_starts_with(name, ".") ||
           (in_model && span_among(name, parts_of_model));
}

/* A saver writes PREFIX_temp/part-00000 and then merges. A SavedModel writes its graph last. */
static bool is_unfinished(const struct checkpoint_files *files, const char *directory)
{
    struct span name = span_of(path_name(files->prefix));
    struct span folder = span_of(path_name(directory));
    return (span_starts_with(name, "part-") && span_contains(folder, "_temp")) ||
           (span_is(name, "variables") && span_is(folder, "variables"));
}

/* `*own` is the model that the directory itself is; its path is left NULL if there is none. */
static bool add_checkpoints(struct discovery *discovery, const struct listing *listing,
                            const char *folder, struct location *own, struct error *error)
{
    AUTO(buffer_free) struct buffer found = {0};
    if (!checkpoints_in(listing, &found, &discovery->arena, error))
        return false;
    for (size_t i = 0; i < BUFFER_COUNT(&found, struct checkpoint_files); i++) {
        const struct checkpoint_files *files = &BUFFER_ITEMS(&found, struct checkpoint_files)[i];
        const char *name = path_name(files->prefix);
        struct location location;
        if (is_unfinished(files, listing->directory) ||
            (own->checkpoint.prefix && strcmp(own->checkpoint.prefix, files->prefix) == 0))
            continue;
        if (!location_of_checkpoint(&location, files, &discovery->arena, error))
            return false;
        if (location.directory && !own->path)
            *own = location;
        else if (!add(discovery, folder, *name ? name : "%", &location, error))
            return false;
    }
    return true;
}

static bool visit(struct discovery *discovery, const char *directory, const char *folder, int depth,
                  struct error *error);

static bool visit_folders(struct discovery *discovery, const struct listing *listing,
                          const char *folder, bool in_model, int depth, struct error *error)
{
    for (size_t i = 0; i < listing->count; i++) {
        const struct listed_name *entry = &listing->names[i];
        if ((entry->type != DT_DIR && entry->type != DT_LNK) ||
            is_passed_over(entry->name, in_model))
            continue;
        const char *path =
            path_join(listing->directory, entry->name.data, &discovery->arena, error);
        const char *name = path_join(folder, entry->name.data, &discovery->arena, error);
        if (!path || !name)
            return false;
        /* Versions are often links. Looking no deeper than one keeps out of cycles. */
        if (!visit(discovery, path, name, entry->type == DT_LNK ? 0 : depth - 1, error))
            return false;
    }
    return true;
}

static bool visit(struct discovery *discovery, const char *directory, const char *folder, int depth,
                  struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct listing listing;
    if (!keep_going(error) || !listing_read(&listing, directory, &scratch, error))
        return error_is_permanent(error) || error->code == ERROR_IO;

    const char *graph_name = saved_model_file_in(&listing);
    struct location own = {0};
    size_t before = discovery->found.size;
    if ((graph_name &&
         !location_of_saved_model(&own, directory, graph_name, &discovery->arena, error)) ||
        !add_checkpoints(discovery, &listing, folder, &own, error) ||
        (depth > 0 && !visit_folders(discovery, &listing, folder, own.path, depth, error)))
        return false;
    if (!own.path)
        return true;
    /* A model's tree has no room for other models, so then it moves down a level. */
    bool has_company = discovery->found.size != before || strcmp(folder, ".") == 0;
    const char *name = own.format == FORMAT_SESSION_BUNDLE ? "export" : "saved_model";
    return add(discovery, folder, has_company ? name : NULL, &own, error);
}

bool discover(struct discovery *discovery, const char *directory, struct error *error)
{
    return visit(discovery, directory, ".", discovery->depth, error);
}
