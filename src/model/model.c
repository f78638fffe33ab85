#include "model/model.h"

#include "archive/archive.h"
#include "base/escape.h"
#include "base/limits.h"
#include "base/path.h"
#include "io/file.h"
#include "io/lfs.h"

#define MOST_CAUSES_SHOWN 3

void model_add_side_file(struct model *model, const struct source *source)
{
    if (source)
        buffer_add(&model->files, &source, sizeof(const struct source *));
}

void model_add_file(struct model *model, const struct source *source)
{
    model_add_side_file(model, source);
    if (source) {
        model->stored_bytes += source->size;
        model->withheld |= source->withheld;
    }
}

static const struct source *open_unread(struct model *model, const char *path, struct error *error)
{
    const struct source *source = store_open(model->location.store, path, &model->arena, error);
    model_add_file(model, source);
    return source;
}

/* Passes on NULL. */
static const struct source *look_into(const struct source *source, struct error *error)
{
    return source && file_remember(source, error) && refuse_lfs_pointer(source, error) ? source
                                                                                       : NULL;
}

const struct source *model_open_file(struct model *model, const char *path, struct error *error)
{
    return look_into(open_unread(model, path, error), error);
}

const struct source *model_open_member(struct model *model, const struct archive *zip,
                                       const struct archive_member *member, struct error *error)
{
    const struct source *source = archive_open(zip, member, &model->arena, error);
    model_add_side_file(model, source); /* its bytes have been counted with the zip */
    return source;
}

/* Whatever fails in a zip that is cut follows from the cut, which its format reports. */
static bool open_zipped_asset(struct model *model, const struct archive *zip,
                              const struct archive_member *member, struct asset *asset,
                              struct error *error)
{
    asset->source = model_open_member(model, zip, member, error);
    if (asset->source)
        return true;
    if (!zip->fault && !problems_absorb(&model->problems, zip->source->path, error))
        return false;
    asset->fault = arena_fault(&model->arena, error);
    return asset->fault;
}

bool model_open_zipped_assets(struct model *model, const struct archive *zip, const char *from,
                              struct error *error)
{
    AUTO(buffer_free) struct buffer assets = {0};
    for (size_t i = 0; i < zip->count; i++) {
        const struct archive_member *member = &zip->members[i];
        if (member->type != DT_REG || !span_starts_with(member->name, from) ||
            !is_plain_path(member->name))
            continue;
        if (BUFFER_COUNT(&assets, struct asset) == LIMIT_ASSETS)
            return fail_over_limit(error, zip->source->path, LIMIT_ASSETS, "assets");
        const char *name = arena_printf(&model->arena, error, ASSETS_FOLDER "/%s",
                                        member->name.data + strlen(from));
        if (!name)
            return false;
        struct asset asset = {.name = span_of(name)};
        if (!open_zipped_asset(model, zip, member, &asset, error))
            return false;
        BUFFER_PUSH(&assets, asset);
    }
    size_t count = BUFFER_COUNT(&assets, struct asset);
    model->assets.items = arena_adopt(&model->arena, &assets, error);
    model->assets.count = model->assets.items ? count : 0;
    return model->assets.items;
}

bool model_open_assets(struct model *model, struct error *error)
{
    if (!assets_load(&model->assets, model->location.store, model->location.directory,
                     &model->problems, &model->arena, error))
        return false;
    for (size_t i = 0; i < model->assets.count; i++)
        model_add_file(model, model->assets.items[i].source);
    return true;
}

static uint64_t stamp_of(struct store *store, const char *path)
{
    uint64_t stamp = 0;
    version_fold(&stamp, store, path, &(struct stat){0});
    return stamp;
}

bool part_has_changed(const struct part_stamp *part, struct store *store)
{
    return stamp_of(store, part->path) != part->stamp;
}

bool model_lose_part(struct model *model, const char *path, const struct error *error)
{
    model->tensors.incomplete = true;
    return problems_absorb(&model->problems, path, error);
}

bool model_watch(struct model *model, const char *path, struct error *error)
{
    if (!model->options.is_watched)
        return true;
    struct part_stamp part = {arena_copy(&model->arena, span_of(path), error),
                              stamp_of(model->location.store, path)};
    if (part.path)
        BUFFER_PUSH(&model->parts, part);
    return part.path && buffer_ok(&model->parts, error);
}

static bool stays_in_folder(struct span name)
{
    struct span part;
    for (size_t at = 0; span_next_part(name, '/', &at, &part);)
        if (span_is(part, ".."))
            return false;
    bool has_drive = span_starts_with(span_from(name, 1), ":/");
    return name.size && name.data[0] != '/' && !has_drive && !memchr(name.data, 0, name.size);
}

const struct source *model_hold_part(struct model *model, const char *index, struct span name,
                                     struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    char *slashed = arena_copy(&scratch, name, error);
    if (!slashed || !model_verify_file(model, index, error))
        return NULL;
    for (char *at = slashed; (at = strchr(at, '\\'));)
        *at = '/';
    if (!stays_in_folder((struct span){slashed, name.size})) {
        error_set(error, ERROR_DENIED,
                  "%s names %s, which is outside its folder; move that file in and name it so",
                  index, show(name).text);
        return NULL;
    }
    const char *folder = path_directory(index, &scratch, error);
    const char *path = folder ? path_join(folder, slashed, &scratch, error) : NULL;
    if (!path || !model_watch(model, path, error))
        return NULL;
    const struct source *source = open_unread(model, path, error);
    if (!source && error->code == ERROR_NOT_FOUND)
        error_set(error, ERROR_MISSING_SHARD,
                  "%s is missing; wait if it is being copied, or copy it from where %s came from, "
                  "and open it again",
                  path, index);
    return source;
}

const struct source *model_open_part(struct model *model, const char *index, struct span name,
                                     struct error *error)
{
    return look_into(model_hold_part(model, index, name, error), error);
}

const struct meta_graph *model_choose_graph(const struct model *model)
{
    const char *tags = model->options.tags;
    const struct meta_graph *tagged = tags ? meta_graphs_find(&model->graphs, tags) : NULL;
    return tagged ? tagged : meta_graphs_default(&model->graphs);
}

static bool check_tags(const struct model *model, struct error *error)
{
    const struct model_options *options = &model->options;
    if (!options->tags || options->lenient || meta_graphs_find(&model->graphs, options->tags) ||
        (!model->graphs.count && model->graph_is_damaged))
        return true;
    AUTO(buffer_free) struct buffer sets = {0};
    meta_graphs_print_names(&sets, &model->graphs);
    return fail(
        error, ERROR_NOT_FOUND, "%s has no meta graph tagged %s; %s%s", model->location.path,
        options->tags,
        sets.size ? "choose among " : "it has none, so leave out tags=", buffer_text(&sets));
}

/* Fails with all that has been found, the first of which is the cause. */
static bool refuse(const struct model *model, struct error *error)
{
    AUTO(buffer_free) struct buffer text = {0};
    for (size_t i = 0; i < MIN(problems_count(&model->problems), MOST_CAUSES_SHOWN); i++)
        buffer_printf(&text, "%s%s", i ? ". " : "", problem_at(&model->problems, i)->message);
    return fail(error, error->code, "%s", buffer_text(&text));
}

static bool check_nothing_private(const struct model *model, struct error *error)
{
    for (size_t i = 0; i < problems_count(&model->problems); i++) {
        const struct problem *problem = problem_at(&model->problems, i);
        if (problem->code == problem_of_error(ERROR_PRIVATE))
            return fail(error, ERROR_PRIVATE, "%s", problem->message);
    }
    return true;
}

static bool report_archive_faults(struct model *model, struct error *error)
{
    const struct location *location = &model->location;
    struct archive_faults faults;
    if (!store_archive_faults(location->store, location->path, &faults, &model->arena, error))
        return false;
    if (faults.damage)
        problems_add_fault(&model->problems, location->path, faults.damage);
    if (faults.stray_name)
        problems_report(&model->problems, SEVERITY_WARNING, PROBLEM_STRAY_NAME, location->path,
                        "%s", faults.stray_name->message);
    return true;
}

static bool open_by_format(struct model *model, struct error *error)
{
    struct tensor_set empty = model->tensors;
    if (model->location.format->open(model, error))
        return true;
    model->is_unreadable = true;
    model->tensors = empty;
    model->tensors.incomplete = true;
    model->graphs.count = 0;
    return problems_absorb(&model->problems, model->location.path, error);
}

static bool load(struct model *model, struct error *error)
{
    if (!open_by_format(model, error) || !report_archive_faults(model, error) ||
        !problems_ok(&model->problems, error) || !buffer_ok(&model->files, error))
        return false;
    if (model->is_unreadable && !model->options.lenient)
        return refuse(model, error);
    model->default_graph = model_choose_graph(model);
    return check_tags(model, error) &&
           (model->options.lenient || check_nothing_private(model, error));
}

static bool settle_at(struct model *model, const struct location *location, struct error *error)
{
    if (!location_copy(&model->location, location, &model->arena, error))
        return false;
    model->format_name = location->format->name;
    model->title = location->format->title;
    model->tensors = (struct tensor_set){.memo = model->memo,
                                         .path = model->location.path,
                                         .verification = model->options.verification};
    model->graphs.path = model->location.path;
    model->source = path_absolute(location->path, &model->arena, error);
    return model->source;
}

struct model *model_new(const struct location *location, const struct model_options *options,
                        struct error *error)
{
    struct arena arena = {0};
    struct model *model = ARENA_NEW(&arena, struct model, 1, error);
    struct memo *memo = model ? ARENA_NEW(&arena, struct memo, 1, error) : NULL;
    if (!memo) {
        arena_free(&arena);
        return NULL;
    }
    *memo = MEMO_INITIALIZER;
    model->memo = memo;
    model->arena = arena;
    model->options = *options;
    model->location.store = store_hold(location->store);
    if (settle_at(model, location, error))
        return model;
    model_close(model);
    return NULL;
}

struct model *model_open(const struct location *location, const struct model_options *options,
                         struct error *error)
{
    struct model *model = model_new(location, options, error);
    if (!model || load(model, error))
        return model;
    model_close(model);
    return NULL;
}

const struct source *config_rewritten(const struct model_config *config, struct buffer *text,
                                      struct arena *arena, struct error *error)
{
    const struct span *bytes = arena_adopt_text(arena, text, error);
    struct source *source = bytes ? ARENA_NEW(arena, struct source, 1, error) : NULL;
    if (!source)
        return NULL;
    *source = source_in_memory(*bytes, config->path);
    source->withheld = config->source->withheld;
    return source;
}

static void close_part(void *model)
{
    model_close(model);
}

bool model_keep(struct model *model, struct model *part, struct error *error)
{
    return arena_defer(&model->arena, close_part, part, error);
}

bool model_notice(struct model *model, struct error *error, const char *format, ...)
{
    struct error text;
    va_list values;
    va_start(values, format);
    error_set_list(&text, ERROR_NONE, format, values);
    va_end(values);
    const char *earlier = model->location.notice;
    model->location.notice = arena_printf(&model->arena, error, "%s%s%s", earlier ? earlier : "",
                                          earlier ? "; " : "", text.message);
    return model->location.notice;
}

void model_close(struct model *model)
{
    if (!model)
        return;
    memo_free(model->memo);
    problems_free(&model->problems);
    buffer_free(&model->files);
    buffer_free(&model->parts);
    buffer_free(&model->recipe);
    struct store *store = model->location.store;
    struct arena arena = model->arena; /* the model itself lives in it */
    arena_free(&arena);
    store_drop(store);
}

void model_release(struct model **model)
{
    model_close(*model);
}

const struct tensor_set *model_tensors(const struct model *model, struct error *error)
{
    const struct format *format = model->location.format;
    return format->tensors && !model->is_unreadable ? format->tensors(model, error)
                                                    : &model->tensors;
}

bool model_verify_file(const struct model *model, const char *path, struct error *error)
{
    if (model->options.verification == VERIFY_NEVER)
        return true;
    for (size_t i = 0; i < model_file_count(model); i++)
        if (strcmp(model_file(model, i)->path, path) == 0)
            return source_verify(model_file(model, i), error);
    return true;
}

bool model_reads(const struct model *model, const struct stat *file)
{
    for (size_t i = 0; i < model_file_count(model); i++) {
        const struct source *source = model_file(model, i);
        if (source->device == file->st_dev && source->inode == file->st_ino)
            return true;
    }
    return false;
}

const struct tensor *model_unpacked(const struct model *model, const struct tensor *tensor)
{
    const struct format *format = model->location.format;
    return tensor->undecoded && format->unpacked ? format->unpacked(model, tensor) : NULL;
}
