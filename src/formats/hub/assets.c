#include "formats/hub/assets.h"

#include "base/limits.h"
#include "base/path.h"
#include "formats/hub/names.h"

#include <limits.h>
#include <stdio.h>

#define DEEPEST_FOLDER 4

struct folder_walk {
    struct model *model;
    const char *directory;
    struct buffer own_paths; /* of spans, sorted: the files that the tree shows in other ways */
    mode_t withheld;         /* by the config and the weights alike */
    struct buffer found;
    size_t listed;
    struct arena scratch;
};

static void folder_walk_free(struct folder_walk *walk)
{
    buffer_free(&walk->own_paths);
    buffer_free(&walk->found);
    arena_free(&walk->scratch);
}

/* A run's steps and logs are no part of the model above them, and never stop changing. */
static bool is_left_out(struct span name)
{
    return name.data[0] == '.' || is_step_name(name) ||
           span_starts_with_any(name, WORDS("global_step", "tmp-checkpoint-", "events.out.")) ||
           span_among(name, WORDS("__MACOSX", "__pycache__", "logs", "runs", "wandb")) ||
           span_ends_with(name, ".log");
}

/* Whoever shares a model does not mean to share a private file that lies beside it. */
static bool is_private(const struct folder_walk *walk, const char *path)
{
    const struct model *model = walk->model;
    struct stat status;
    if (!model->options.is_shared ||
        !store_stat(model->location.store, path, &status, &(struct error){0}))
        return false;
    /* The files of a folder are closed to those who may not search it. */
    if (S_ISDIR(status.st_mode))
        status.st_mode &= status.st_mode << 2;
    return closed_to(&status) & ~walk->withheld;
}

static bool is_own_file(const struct folder_walk *walk, const char *path)
{
    return span_search(span_of(path), walk->own_paths.data,
                       BUFFER_COUNT(&walk->own_paths, struct span), sizeof(struct span));
}

/* Whether the model's config has that file's settings, as a pipeline's has those of its parts. */
static bool is_in_config(const struct model *model, const char *path)
{
    const char *own = model->config->path;
    return strcmp(path, own) == 0 || (strcmp(path_name(own), PIPELINE_NAME) == 0 &&
                                      strcmp(path_name(path), CONFIG_NAME) == 0);
}

static bool add_file(struct folder_walk *walk, const char *within, const char *path,
                     struct error *error)
{
    struct model *model = walk->model;
    const char *name = path_join(ASSETS_FOLDER, within, &model->arena, error);
    if (!name)
        return false;
    bool is_loaded =
        is_loaded_file(span_of(path_name(name))) || is_in_module_folder(span_of(within));
    struct asset asset = {.name = span_of(name),
                          .is_incidental = !is_loaded || is_in_config(model, path)};
    if (is_loaded && !model_watch(model, path, error))
        return false;
    asset.source = store_open_own(model->location.store, walk->directory, within, &asset.link,
                                  &model->arena, error);
    if (!asset.source && !asset.link) {
        asset.fault = arena_fault(&model->arena, error);
        if (!asset.fault)
            return error->code == ERROR_IO; /* a trainer is deleting it */
    }
    model_add_side_file(model, asset.source);
    BUFFER_PUSH(&walk->found, asset);
    return true;
}

static bool visit_folder(struct folder_walk *walk, const char *within, const char *path, int depth,
                         struct error *error);

static bool visit_entry(struct folder_walk *walk, const char *folder,
                        const struct listed_name *entry, int depth, struct error *error)
{
    const char *within = path_join(folder, entry->name.data, &walk->scratch, error);
    const char *path = within ? path_join(walk->directory, within, &walk->scratch, error) : NULL;
    if (!path)
        return false;
    if (is_own_file(walk, path) || is_private(walk, path))
        return true;
    if (entry->type == DT_DIR)
        return depth == DEEPEST_FOLDER || visit_folder(walk, within, path, depth + 1, error);
    return (entry->type != DT_REG && entry->type != DT_LNK) || add_file(walk, within, path, error);
}

/* Of a crowded folder, such as a data set's, only what a library would load is taken. */
static bool visit_folder(struct folder_walk *walk, const char *within, const char *path, int depth,
                         struct error *error)
{
    struct model *model = walk->model;
    struct listing listing;
    if (!store_list(model->location.store, path, &listing, &walk->scratch, error))
        return error_is_in_files_or_disk(error);
    size_t room = LIMIT_FOLDER_ASSETS + BUFFER_COUNT(&walk->own_paths, struct span);
    bool is_crowded = walk->listed + listing.count > room;
    if (is_crowded)
        problems_report(&model->problems, SEVERITY_NOTE, problem_of_error(ERROR_LIMIT), path,
                        "%s has more files than the %d that assets/ shows; take those from there",
                        path, LIMIT_FOLDER_ASSETS);
    else
        walk->listed += listing.count;
    for (size_t i = 0; i < listing.count; i++) {
        const struct listed_name *entry = &listing.names[i];
        if (is_left_out(entry->name) ||
            (is_crowded && (entry->type == DT_DIR || !is_loaded_file(entry->name))))
            continue;
        if (!visit_entry(walk, within, entry, depth, error))
            return false;
    }
    return true;
}

/* An adapter's config and a pipeline's are assets too, since the tree gives them another name. */
static void list_own_paths(struct folder_walk *walk)
{
    const struct model *model = walk->model;
    for (size_t i = 0; i < model_file_count(model); i++) {
        const struct source *file = model_file(model, i);
        struct span path = span_of(file->path);
        if (file != model->config->source || strcmp(path_name(file->path), CONFIG_NAME) == 0)
            BUFFER_PUSH(&walk->own_paths, path);
    }
    sort_items(walk->own_paths.data, BUFFER_COUNT(&walk->own_paths, struct span),
               sizeof(struct span), span_order);
}

bool open_folder_assets(struct model *model, struct error *error)
{
    if (!model->config || model->options.is_inner)
        return true;
    const struct source *config = model->config->source;
    AUTO(folder_walk_free)
    struct folder_walk walk = {.model = model,
                               .withheld = config ? config->withheld & model->withheld : 0};
    list_own_paths(&walk);
    walk.directory = path_directory(model->config->path, &walk.scratch, error);
    if (!walk.directory || !buffer_ok(&walk.own_paths, error) ||
        !visit_folder(&walk, ".", walk.directory, 0, error))
        return false;
    size_t count = BUFFER_COUNT(&walk.found, struct asset);
    sort_items(walk.found.data, count, sizeof(struct asset), span_order);
    model->assets.items = arena_adopt(&model->arena, &walk.found, error);
    model->assets.count = model->assets.items ? count : 0;
    return model->assets.items;
}

const struct asset *folder_asset(const struct model *model, const char *path)
{
    char name[PATH_MAX];
    snprintf(name, sizeof name, ASSETS_FOLDER "/%s", path);
    return asset_find(&model->assets, span_of(name));
}
