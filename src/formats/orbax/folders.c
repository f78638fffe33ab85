#include "formats/orbax/folders.h"

#include "base/interrupt.h"
#include "base/path.h"
#include "formats/orbax/layout.h"
#include "formats/orbax/zarr.h"

#define DIGITS "0123456789"
#define DATA_NAME_SIZE 32
#define MOST_LEVELS_UP 8 /* from an array to its item, since a name may have slashes in it */

struct step {
    struct numbered_name name;
    const char *path;
    bool is_save; /* or else it has been destroyed */
};

static int step_order(const void *a, const void *b)
{
    const struct step *first = a;
    const struct step *second = b;
    int order = ORDER(first->name.number, second->name.number);
    return order ? order : strcmp(first->path, second->path);
}

/* Leaves none if a numbered folder holds another format's model, since that is no run's. */
static bool gather_steps(const struct listing *folder, struct buffer *steps, struct arena *arena,
                         struct error *error)
{
    for (size_t i = 0; i < folder->count; i++) {
        const struct listed_name *entry = &folder->names[i];
        struct step step;
        if (entry->name.data[0] == '.' || !split_step_name(entry->name, &step.name))
            continue;
        AUTO(arena_free) struct arena scratch = {0};
        struct listing inner;
        if (!keep_going(error) || !list_within(folder, entry, &inner, &scratch, error))
            return false;
        step.is_save = is_save(&inner) || is_temporary_name(entry->name);
        if (!step.is_save && model_file_in(&inner)) {
            steps->size = 0;
            break;
        }
        step.path = arena_copy(arena, span_of(inner.directory), error);
        if (!step.path)
            return false;
        BUFFER_PUSH(steps, step);
    }
    return buffer_ok(steps, error);
}

/* The prefix that all the saves have. False if there are none, or they differ. */
static bool find_prefix(const struct step *steps, size_t count, struct span *prefix)
{
    bool is_found = false;
    for (size_t i = 0; i < count; i++) {
        if (!steps[i].is_save)
            continue;
        if (is_found && !span_equal(*prefix, steps[i].name.prefix))
            return false;
        *prefix = steps[i].name.prefix;
        is_found = true;
    }
    return is_found;
}

/* The steps of the run that a folder is, from the first to the last; none if it is no run. */
static bool list_steps(const struct listing *folder, struct buffer *steps, struct arena *arena,
                       struct error *error)
{
    if (!gather_steps(folder, steps, arena, error))
        return false;
    struct step *all = BUFFER_ITEMS(steps, struct step);
    size_t count = BUFFER_COUNT(steps, struct step);
    size_t kept = 0;
    struct span prefix = {0};
    bool is_run = find_prefix(all, count, &prefix);
    for (size_t i = 0; is_run && i < count; i++)
        if (span_equal(all[i].name.prefix, prefix))
            all[kept++] = all[i];
    steps->size = kept * sizeof *all;
    sort_items(all, kept, sizeof *all, step_order);
    return true;
}

static bool claim_run(const struct listing *folder, struct location *location, struct arena *arena,
                      struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    AUTO(buffer_free) struct buffer list = {0};
    if (!list_steps(folder, &list, &scratch, error))
        return false;
    const struct step *steps = BUFFER_ITEMS(&list, struct step);
    size_t count = BUFFER_COUNT(&list, struct step);
    if (!count || model_file_in(folder))
        return true;
    const char *last = steps[count - 1].path;
    size_t finished = count;
    while (finished && is_unfinished(folder->store, steps[finished - 1].path))
        finished--;
    if (!finished) {
        location->notice = arena_printf(arena, error, "Orbax has not finished saving %s. ", last);
        return location->notice;
    }
    if (!locate_as_folder(location, steps[finished - 1].path, arena, error))
        return false;
    if (finished == count)
        location->notice = arena_printf(arena, error, "chose %s, the highest step", last);
    else
        location->notice =
            arena_printf(arena, error, "chose %s, the highest finished step; %s is unfinished",
                         location->path, last);
    return location->notice;
}

static bool claim_folder(const struct listing *folder, bool only_saves, struct claim *claim,
                         struct arena *arena, struct error *error)
{
    if (is_save(folder))
        return only_saves || claim_as_folder(claim, folder, arena, error);
    return claim_run(folder, &claim->location, arena, error);
}

static bool add_model(struct survey *survey, const char *folder, bool is_own, struct arena *arena,
                      struct error *error)
{
    struct named_model model = {.is_folder = is_own};
    if (!locate_as_folder(&model.location, folder, arena, error))
        return false;
    model.name = is_own ? "model" : path_name(model.location.path);
    BUFFER_PUSH(&survey->models, model);
    return true;
}

/* A sound step is found when the search comes to it, but a destroyed one only by its run. */
static bool survey_folder(const struct listing *folder, struct survey *survey, struct arena *arena,
                          struct error *error)
{
    if (is_save(folder))
        return add_model(survey, folder->directory, true, arena, error);
    AUTO(arena_free) struct arena scratch = {0};
    AUTO(buffer_free) struct buffer steps = {0};
    if (!list_steps(folder, &steps, &scratch, error))
        return false;
    for (size_t i = 0; i < BUFFER_COUNT(&steps, struct step); i++) {
        const struct step *step = &BUFFER_ITEMS(&steps, struct step)[i];
        survey->needs_claim = true;
        if (!step->is_save && !add_model(survey, step->path, false, arena, error))
            return false;
    }
    return true;
}

static bool owns_file(const struct listing *folder, struct span name)
{
    return is_item_marker(name) || span_is(name, STEP_METADATA_FILE);
}

static bool owns_folder(const struct listing *folder, struct span name,
                        const struct location *parent)
{
    if (!parent || parent->format->folders != &orbax_folder_rules)
        return is_temporary_name(name);
    /* People export a step into a folder within it. */
    AUTO(arena_free) struct arena scratch = {0};
    struct listing inner;
    return !list_within(folder, listing_find(folder, name, ""), &inner, &scratch,
                        &(struct error){0}) ||
           !model_file_in(&inner);
}

static bool check_finished(const struct location *location, const struct model_version *version,
                           bool *is_finished, struct error *error)
{
    *is_finished = !is_unfinished(location->store, location->path);
    return true;
}

const struct folder_rules orbax_folder_rules = {
    .claim = claim_folder,
    .survey = survey_folder,
    .owns_file = owns_file,
    .owns_folder = owns_folder,
    .is_finished = check_finished,
};

static bool is_made_of(struct span name, const char *characters)
{
    for (size_t i = 0; i < name.size; i++)
        if (!strchr(characters, name.data[i]))
            return false;
    return name.size;
}

static bool is_data_name(struct span name)
{
    return name.size == DATA_NAME_SIZE && is_made_of(name, DIGITS "abcdef");
}

/* Also for the folders that hold chunks. */
static bool is_chunk_name(struct span name)
{
    return span_is(name, "c") || (is_made_of(name, DIGITS ".") && name.data[0] != '.');
}

/* Each process notes the shapes that it has written in a file of that name. */
static bool is_process_name(struct span name)
{
    return span_starts_with(name, "process_") && is_made_of(span_after_last(name, '_'), DIGITS);
}

bool orbax_owns_name(struct span name)
{
    return owns_file(NULL, name) || is_data_name(name) || is_chunk_name(name) ||
           span_among(name, WORDS(ZARR2_METADATA, ZARR3_METADATA, AGGREGATE_FILE)) ||
           is_process_name(name);
}

static bool has_file(const struct probe *probe, const char *folder, const char *name)
{
    struct error ignored;
    const char *path = path_join(folder, name, probe->arena, &ignored);
    return path && store_has(probe->store, path);
}

/* The folder of the array that a file in this folder is a part of; or NULL. */
static const char *find_array_folder(const struct probe *probe, const char *folder)
{
    struct error ignored;
    for (int level = 0; folder && level <= CHUNK_GRID_MAX_RANK; level++) {
        if (has_file(probe, folder, ZARR2_METADATA) || has_file(probe, folder, ZARR3_METADATA))
            return folder;
        struct span name = span_of(path_name(folder));
        if (!is_chunk_name(name) && !is_relative_name(name))
            break;
        folder = folder_above(folder, probe->arena, &ignored);
    }
    return NULL;
}

/* The folders in which a file's save may lie: the first, and those above it. */
struct search {
    const char *folder;
    int levels;
};

/* A file that cannot be part of a save gets no levels, which spares the listing of folders. */
static struct search search_for(const struct probe *probe, const char *folder)
{
    struct span name = span_of(path_name(probe->source->path));
    struct search search = {.folder = folder};
    if (is_chunk_name(name) || span_among(name, WORDS(ZARR2_METADATA, ZARR3_METADATA))) {
        search.folder = find_array_folder(probe, folder);
        search.levels = search.folder ? MOST_LEVELS_UP : 0;
    } else if (is_data_name(name) && has_file(probe, folder, "../" MANIFEST_FILE)) {
        search.levels = 3;
    } else if (span_is(name, MANIFEST_FILE) || span_among(name, json_item_files) ||
               is_process_name(name)) {
        search.levels = 2;
    } else if (owns_file(NULL, name) || span_among(name, WORDS(AGGREGATE_FILE, COMMIT_FILE))) {
        search.levels = 1;
    }
    return search;
}

/* Most of its files have no magic number, so a file is told by its name and by where it lies. */
bool orbax_probe(const struct probe *probe, struct bid *bid, struct error *error)
{
    const char *folder = path_directory(probe->source->path, probe->arena, error);
    if (!folder)
        return false;
    struct search search = search_for(probe, folder);
    folder = search.folder;
    for (int level = 0; level < search.levels; level++) {
        AUTO(arena_free) struct arena scratch = {0};
        struct listing listing;
        if (!store_list(probe->store, folder, &listing, &scratch, error))
            return error_is_in_files_or_disk(error);
        if (is_save(&listing)) {
            *bid = (struct bid){
                .certainty = CERTAINTY_SURE, .whole = folder, .whole_is_directory = true};
            return true;
        }
        folder = folder_above(folder, probe->arena, error);
        if (!folder)
            return false;
    }
    return true;
}

/* The files that a model has opened are watched as its parts. */
bool orbax_version(const struct location *location, struct model_version *version,
                   struct error *error)
{
    struct stat status;
    version->has_all_shards = version_fold(&version->all, location->store, location->path, &status);
    version->mtime = status.st_mtim;
    /* The folders in an archive all have its status. */
    if (store_is_archived(location->store, location->path))
        version->all = span_hash(span_of(location->path), version->all);
    return true;
}
