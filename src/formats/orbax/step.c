#include "formats/orbax/step.h"

#include "base/escape.h"
#include "base/limits.h"
#include "base/path.h"
#include "formats/orbax/item.h"
#include "formats/orbax/layout.h"
#include "model/json.h"
#include "model/python_json.h"

#define METRICS_ITEM "metrics" /* a run that keeps its best steps adds it itself */

struct opener {
    struct model *model;
    struct orbax_save *save;
    struct listing folder;
    json_t *handlers;    /* the class that wrote each item, if the step records that */
    struct buffer items; /* of struct item */
    size_t own_items;    /* of any kind, which the user has named */
    struct buffer item_names;
    struct buffer unread_names;
    struct tensor_list tensors;
    struct arena scratch;
};

static void opener_free(struct opener *opener)
{
    buffer_free(&opener->items);
    buffer_free(&opener->item_names);
    buffer_free(&opener->unread_names);
    tensor_list_free(&opener->tensors);
    arena_free(&opener->scratch);
}

static json_t *read_json(struct opener *opener, const struct listing *folder, const char *name,
                         struct error *error)
{
    struct model *model = opener->model;
    const char *path = path_join(folder->directory, name, &opener->scratch, error);
    const struct source *file = path ? model_open_part(model, path, span_of(name), error) : NULL;
    return file ? python_json_read(file, &model->arena, error) : NULL;
}

/* Only this file says which items a step should have. An item alone can do without it. */
static bool read_step_metadata(struct opener *opener, bool is_lone_item, struct error *error)
{
    struct model *model = opener->model;
    const char *folder = opener->folder.directory;
    if (!listing_has(&opener->folder, STEP_METADATA_FILE))
        return true;
    json_t *metadata = read_json(opener, &opener->folder, STEP_METADATA_FILE, error);
    if (json_is_object(metadata)) {
        opener->save->metadata = metadata;
        opener->handlers = json_object_get(metadata, "item_handlers");
        return true;
    }
    if (metadata)
        error_set(error, ERROR_DAMAGED,
                  "%s is damaged: its " STEP_METADATA_FILE " is no JSON object; " COPY_AGAIN,
                  folder);
    model->tensors.incomplete |= !is_lone_item;
    return problems_absorb(&model->problems, folder, error);
}

static void add_to_names(struct buffer *names, struct span name)
{
    buffer_printf(names, "%s%s", names->size ? ", " : "", show(name).text);
}

/* `name` is empty for an item alone. */
static bool add_item(struct opener *opener, const struct listing *folder, struct span name,
                     struct error *error)
{
    if (BUFFER_COUNT(&opener->items, struct item) == LIMIT_ORBAX_ITEMS)
        return fail_over_limit(error, opener->folder.directory, LIMIT_ORBAX_ITEMS, "items");
    const char *prefix = arena_printf(&opener->scratch, error, "%s/", name.data);
    if (!prefix)
        return false;
    struct item item = {.prefix = span_of(prefix)};
    if (!item_open(&item, opener->model, folder, error))
        return false;
    BUFFER_PUSH(&opener->items, item);
    add_to_names(&opener->item_names, name);
    return buffer_ok(&opener->items, error);
}

static bool add_json_item(struct opener *opener, const struct listing *folder, struct span name,
                          const char *file, struct error *error)
{
    json_t *content = read_json(opener, folder, file, error);
    if (!content)
        return problems_absorb(&opener->model->problems, folder->directory, error);
    json_t *metadata = opener->save->metadata;
    json_t *items = json_object_get(metadata, "items");
    items = json_is_object(items) ? json_incref(items) : json_object();
    items = json_with_member(items, name, json_incref(content));
    return json_object_set_new(metadata, "items", items) == 0 || fail_memory(error);
}

static bool writes_arrays(struct span handler)
{
    return span_contains_any(handler, WORDS("PyTree", "StandardCheckpoint", "ArrayCheckpoint"));
}

static bool writes_json(struct span handler)
{
    return span_contains_any(handler, WORDS("json_", "Json"));
}

/* An item that has been destroyed must not pass for one of another kind. */
static bool should_hold_arrays(const struct listing *folder, struct span handler)
{
    if (is_item(folder) || writes_arrays(handler))
        return true;
    return !handler.size && (!folder->count || listing_has(folder, AGGREGATE_FILE));
}

static const char *json_file_in(const struct listing *folder)
{
    for (const char *const *name = json_item_files; *name; name++)
        if (listing_has(folder, *name))
            return *name;
    return NULL;
}

static bool add_folder(struct opener *opener, const struct listed_name *entry, struct error *error)
{
    struct span name = entry->name;
    struct listing folder;
    if (!list_within(&opener->folder, entry, &folder, &opener->scratch, error))
        return false;
    struct span handler = json_text(opener->handlers, name.data);
    bool is_stray = json_is_object(opener->handlers) && !handler.size && !is_item(&folder);
    bool is_metrics = span_is(name, METRICS_ITEM) && !is_item(&folder);
    opener->own_items += !is_stray && !is_metrics;
    if (!is_stray && should_hold_arrays(&folder, handler))
        return add_item(opener, &folder, name, error);
    const char *file = json_file_in(&folder);
    if (file && (!handler.size || writes_json(handler)))
        return add_json_item(opener, &folder, name, file, error);
    add_to_names(&opener->unread_names, name);
    return true;
}

static bool is_item_folder(const struct listing *step, const struct listed_name *entry)
{
    return entry && entry->name.data[0] != '.' && listing_is_directory(step, entry);
}

static void report_missing_items(struct opener *opener)
{
    struct model *model = opener->model;
    const struct listing *step = &opener->folder;
    json_t *handlers = opener->handlers;
    for (void *at = json_object_iter(handlers); at; at = json_object_iter_next(handlers, at)) {
        struct span name = span_of(json_object_iter_key(at));
        struct span handler = span_of_json(json_object_iter_value(at));
        if (is_item_folder(step, listing_find(step, name, "")))
            continue;
        opener->own_items += !span_is(name, METRICS_ITEM);
        model->tensors.incomplete |= writes_arrays(handler);
        if (writes_arrays(handler) || writes_json(handler))
            problems_report(
                &model->problems, SEVERITY_ERROR,
                problem_of_error(writes_arrays(handler) ? ERROR_MISSING_SHARD : ERROR_NOT_FOUND),
                step->directory,
                "%s lacks its item %s; " COPY_AGAIN ", or name one of its other items",
                step->directory, show(name).text);
    }
}

static bool add_items(struct opener *opener, struct error *error)
{
    const struct listing *step = &opener->folder;
    for (size_t i = 0; i < step->count; i++)
        if (is_item_folder(step, &step->names[i]) && !add_folder(opener, &step->names[i], error))
            return false;
    report_missing_items(opener);
    return true;
}

static bool list_save(struct opener *opener, struct error *error)
{
    const struct location *location = &opener->model->location;
    if (store_is_directory(location->store, location->path)) {
        if (!store_list(location->store, location->path, &opener->folder, &opener->scratch, error))
            return false;
        if (is_save(&opener->folder))
            return true;
    }
    return fail(error, ERROR_DAMAGED,
                "%s is a step of an Orbax run, but holds no item; " COPY_AGAIN
                ", or name an earlier step",
                location->path);
}

/* All lists are opened before any data, since opening a part searches the model's files for the
 * list that names it. */
static bool open_lists(struct opener *opener, struct error *error)
{
    struct model *model = opener->model;
    const struct listing *folder = &opener->folder;
    if (is_unfinished(folder->store, folder->directory)) {
        model->tensors.incomplete = true;
        problems_report(&model->problems, SEVERITY_ERROR, problem_of_error(ERROR_DAMAGED),
                        folder->directory,
                        "Orbax has not finished saving %s; wait for it, or name an earlier step",
                        folder->directory);
    }
    bool is_lone_item = is_item(folder);
    if (!read_step_metadata(opener, is_lone_item, error))
        return false;
    if (is_lone_item || writes_arrays(span_of_json(opener->handlers)))
        return add_item(opener, folder, SPAN(""), error);
    return add_items(opener, error);
}

static bool add_tensors(struct opener *opener, struct error *error)
{
    struct model *model = opener->model;
    struct frames *frames = frames_new(model->options.verification, &model->arena, error);
    if (!frames)
        return false;
    for (size_t i = 0; i < BUFFER_COUNT(&opener->items, struct item); i++) {
        struct item *item = &BUFFER_ITEMS(&opener->items, struct item)[i];
        if (opener->own_items <= 1)
            item->prefix = SPAN("");
        if (!item_add_tensors(item, model, frames, &opener->tensors, error))
            return false;
    }
    return tensor_list_finish(&opener->tensors, error);
}

/* With nothing to show, the first problem is why the model is refused. */
static bool fail_with_first_problem(struct problems *problems, struct error *error)
{
    if (!problems_ok(problems, error))
        return false;
    const struct problem *first = problem_at(problems, 0);
    error_set(error, (enum error_code)first->code, "%s", first->message);
    problems->items.size = 0;
    return false;
}

static bool keep_names(struct model *model, const struct buffer *names, struct span *kept,
                       struct error *error)
{
    *kept = buffer_span(names);
    return buffer_ok(names, error) && arena_keep(&model->arena, kept, error);
}

bool step_open(struct model *model, struct error *error)
{
    struct orbax_save *save = ARENA_NEW(&model->arena, struct orbax_save, 1, error);
    if (!save)
        return false;
    model->own = save;
    save->metadata = keep_json(json_object(), &model->arena, error);
    AUTO(opener_free)
    struct opener opener = {
        .model = model, .save = save, .tensors = {.set = &model->tensors, .arena = &model->arena}};
    if (!save->metadata || !list_save(&opener, error))
        return false;
    if (!open_lists(&opener, error) || !add_tensors(&opener, error))
        return false;
    if (model->tensors.incomplete && !model->tensors.count)
        return fail_with_first_problem(&model->problems, error);
    return keep_names(model, &opener.item_names, &save->items, error) &&
           keep_names(model, &opener.unread_names, &save->unread_items, error);
}
