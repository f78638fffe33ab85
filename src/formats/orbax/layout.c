#include "formats/orbax/layout.h"

#include "base/path.h"
#include "model/python_json.h"

#include <limits.h>

#define TEMPORARY_MARK ".orbax-checkpoint-tmp"

const char *const json_item_files[] = {"metadata", "metrics", "data.json", NULL};

static const char *const item_markers[] = {
    TREE_METADATA_FILE,    MANIFEST_FILE,        STRINGS_FILE, "_sharding",
    ARRAY_METADATA_FOLDER, FIRST_PROCESS_FOLDER, NULL};

bool list_within(const struct listing *folder, const struct listed_name *entry,
                 struct listing *inner, struct arena *arena, struct error *error)
{
    const char *path = path_join(folder->directory, entry->name.data, arena, error);
    if (!path)
        return false;
    bool is_file = entry->type == DT_REG;
    if (!is_file && store_list(folder->store, path, inner, arena, error))
        return true;
    *inner = (struct listing){.store = folder->store, .directory = path};
    return is_file || error_is_in_files_or_disk(error);
}

bool is_item_marker(struct span name)
{
    return span_among(name, item_markers);
}

/* NULL if there is none, or it cannot be opened. */
static const struct source *peek_at(const struct listing *folder, const char *name,
                                    struct arena *arena)
{
    struct error ignored;
    const char *path =
        listing_has(folder, name) ? path_join(folder->directory, name, arena, &ignored) : NULL;
    return path ? store_open(folder->store, path, arena, &ignored) : NULL;
}

/* TensorFlow gives the same name to a file of text. This one is MessagePack: a map that is not
 * empty, whose first key is a string. */
static bool has_aggregate_file(const struct listing *folder)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct error ignored;
    uint8_t head[4];
    const struct source *file = peek_at(folder, AGGREGATE_FILE, &scratch);
    if (!file || !source_read(file, 0, head, sizeof head, &ignored))
        return false;
    bool is_small_map = head[0] > 0x80 && head[0] <= 0x8F;
    bool is_large_map = head[0] == 0xDE;
    uint8_t key = is_large_map ? head[3] : head[1];
    bool is_string = (key >= 0xA0 && key <= 0xBF) || key == 0xD9;
    return (is_small_map || is_large_map) && is_string;
}

bool is_relative_name(struct span name)
{
    return span_among(name, WORDS(".", ".."));
}

const char *folder_above(const char *folder, struct arena *arena, struct error *error)
{
    struct span path = span_of(folder);
    while (path.size > 1 && span_ends_with(path, "/"))
        path.size--;
    folder = arena_copy(arena, path, error);
    if (!folder)
        return NULL;
    if (is_relative_name(span_of(path_name(folder))))
        return path_join(folder, "..", arena, error);
    return path_directory(folder, arena, error);
}

struct folder_name {
    char text[NAME_MAX + 1];
};

/* The real name, also of "." and "..". */
static struct folder_name name_of(const struct listing *folder)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct error ignored;
    struct span path = span_of(folder->directory);
    while (span_ends_with(path, "/"))
        path.size--;
    if (is_relative_name(span_after_last(path, '/'))) {
        const char *absolute = path_absolute(folder->directory, &scratch, &ignored);
        path = absolute ? span_of(absolute) : path;
    }
    struct span last = span_head(span_after_last(path, '/'), NAME_MAX);
    struct folder_name name = {0};
    memcpy(name.text, last.data, last.size);
    return name;
}

static bool has_item_marker(const struct listing *folder)
{
    for (const char *const *marker = item_markers; *marker; marker++)
        if (listing_has(folder, *marker))
            return true;
    return false;
}

bool is_item(const struct listing *folder)
{
    if (!has_item_marker(folder))
        return has_aggregate_file(folder);
    /* Each process has a manifest too, of its own share alone. */
    return !span_starts_with(span_of(name_of(folder).text), PROCESS_FOLDER_PREFIX);
}

static bool holds_only_named_folders(const struct listing *folder)
{
    for (size_t i = 0; i < folder->count; i++) {
        const struct listed_name *entry = &folder->names[i];
        struct numbered_name step;
        if (entry->name.data[0] == '.' || span_is(entry->name, COMMIT_FILE))
            continue;
        if (split_step_name(entry->name, &step) || !listing_is_directory(folder, entry))
            return false;
    }
    return true;
}

/* Early releases gave a step no file of its own. */
static bool is_bare_step(const struct listing *folder)
{
    struct numbered_name step;
    if (!split_step_name(span_of(name_of(folder).text), &step) || !holds_only_named_folders(folder))
        return false;
    for (size_t i = 0; i < folder->count; i++) {
        AUTO(arena_free) struct arena scratch = {0};
        struct error ignored;
        struct listing inner;
        if (list_within(folder, &folder->names[i], &inner, &scratch, &ignored) && is_item(&inner))
            return true;
    }
    return false;
}

bool is_save(const struct listing *folder)
{
    return listing_has(folder, STEP_METADATA_FILE) || is_item(folder) || is_bare_step(folder);
}

bool is_temporary_name(struct span name)
{
    return span_contains(name, TEMPORARY_MARK);
}

/* In a bucket, where nothing is renamed, a save is written under its final name. */
static bool awaits_commit(const struct listing *save)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct error ignored;
    const struct source *file = peek_at(save, STEP_METADATA_FILE, &scratch);
    const json_t *metadata = file ? python_json_read(file, &scratch, &ignored) : NULL;
    return json_is_null(json_object_get(metadata, "commit_timestamp_nsecs"));
}

bool is_unfinished(struct store *store, const char *path)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct error ignored;
    struct listing save;
    if (!store_list(store, path, &save, &scratch, &ignored))
        return false;
    if (is_temporary_name(span_of(name_of(&save).text)))
        return true;
    return !listing_has(&save, COMMIT_FILE) && awaits_commit(&save);
}

bool split_step_name(struct span name, struct numbered_name *step)
{
    const char *mark = memmem(name.data, name.size, TEMPORARY_MARK, strlen(TEMPORARY_MARK));
    if (mark)
        name.size = (size_t)(mark - name.data);
    struct span digits = span_after_last(name, '_');
    step->prefix = span_head(name, name.size - digits.size);
    return span_to_decimal(digits, &step->number);
}
