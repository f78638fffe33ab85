#include "formats/hub/write.h"

#include "base/escape.h"
#include "base/path.h"
#include "formats/hub/assets.h"
#include "formats/hub/check/fit.h"
#include "formats/hub/config.h"
#include "formats/hub/pipeline.h"
#include "formats/hub/replace.h"
#include "formats/hub/write_assets.h"
#include "formats/hub/write_config.h"
#include "formats/hub/write_shards.h"
#include "formats/safetensors/write.h"

/* A config and its weights: the whole model, or one part of a pipeline. */
struct component {
    const struct model *model;
    const char *folder; /* within the copy; "." for the top */
    struct contents contents;
    const char *config_path;
    const struct source *config;
    struct sharded_weights weights;
};

struct hub_plan {
    struct folder_copy copy;
    struct component *components; /* the top is the last, and in a pipeline has no weights */
    size_t count;
};

static bool list_components(struct hub_plan *plan, struct error *error)
{
    struct model_edit *edit = plan->copy.edit;
    const struct pipeline *pipeline = is_pipeline(edit->model) ? edit->model->own : NULL;
    size_t part_count = pipeline ? pipeline->count : 0;
    plan->components = ARENA_NEW(&edit->arena, struct component, part_count + 1, error);
    if (!plan->components)
        return false;
    for (size_t i = 0; i < part_count; i++)
        plan->components[i] = (struct component){.model = pipeline->parts[i].model,
                                                 .folder = pipeline->parts[i].name};
    plan->components[part_count] = (struct component){.model = edit->model, .folder = "."};
    plan->count = part_count + 1;
    return true;
}

static struct component *part_named(const struct hub_plan *plan, struct span name)
{
    for (size_t i = 0; i + 1 < plan->count; i++)
        if (span_is(name, plan->components[i].folder))
            return &plan->components[i];
    return NULL;
}

/* The keys are sorted, so those of one part are neighbours. */
static bool share_out(struct hub_plan *plan, struct contents all, struct error *error)
{
    if (plan->count == 1) {
        plan->components->contents = all;
        return true;
    }
    for (struct keyed_tensor *item = all.items; item < all.items + all.count; item++) {
        struct span name = span_before(item->key, '/');
        struct component *part = name.size < item->key.size ? part_named(plan, name) : NULL;
        if (!part)
            return fail(error, ERROR_WRONG_KIND,
                        "%s would lie in no part of the pipeline; keep the part at the start of "
                        "each name, or write a .safetensors file",
                        show(item->key).text);
        item->key = span_from(item->key, name.size + 1);
        if (!part->contents.count++)
            part->contents.items = item;
    }
    return true;
}

/* The user may mean to mend the config afterwards, so this is no reason to refuse. */
static bool note_misfits(struct model_edit *edit, const struct component *component,
                         struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct contents contents = component->contents;
    struct tensor_path *items = ARENA_NEW(&scratch, struct tensor_path, contents.count, error);
    const char *path =
        arena_printf(&scratch, error, "%s%s", edit->destination, component->config_path);
    if (!items || !path)
        return false;
    for (size_t i = 0; i < contents.count; i++)
        items[i] = (struct tensor_path){.path = contents.items[i].key,
                                        .tensor = edit->tensors[contents.items[i].number].values};
    struct stored_weights weights = {.items = items, .count = contents.count};
    return check_fit(component->model->config->settings, path, weights, &edit->notes, error);
}

static bool require_config(const struct model *model, struct error *error)
{
    if (!model->config)
        return fail(error, ERROR_DAMAGED, "%s has no config beside it; " COPY_AGAIN,
                    model->location.path);
    const struct fault *fault = model->config->fault;
    return !fault || fail(error, fault->code,
                          "%s, or write only the weights, to a .safetensors file", fault->message);
}

static bool plan_component(struct model_edit *edit, struct component *component,
                           struct error *error)
{
    const struct model *model = component->model;
    if (!require_config(model, error))
        return false;
    component->config_path =
        path_join(component->folder, path_name(model->config->path), &edit->arena, error);
    component->config = config_for_copy(model->config, edit->cast_dtype, &edit->arena, error);
    if (!component->config_path || !component->config)
        return false;
    if (is_pipeline(model))
        return true;
    if (!component->contents.count)
        return fail(error, ERROR_NOT_FOUND,
                    "%s%s would have no weights to load; keep some, or write a .safetensors file",
                    edit->destination, component->config_path);
    struct weights_name name = {.library = &transformers_library};
    parse_weights_name(span_of(path_name(model->location.path)), &name);
    return note_misfits(edit, component, error) &&
           shards_plan(&component->weights, edit, component->contents, name.library,
                       component->folder, error);
}

/* These change what from_pretrained gives, although each was asked for. */
static void note_losses(struct model_edit *edit)
{
    const struct tensor_edit *first = NULL;
    size_t count = 0;
    bool was_quantized = false;
    for (const struct tensor_edit *entry = edit->tensors; entry < edit->tensors + edit->count;
         entry++) {
        was_quantized |= tensor_is_quantized(entry->original);
        if (entry->role == ROLE_WEIGHT && !entry->values && !count++)
            first = entry;
    }
    if (first)
        edit_note(edit,
                  "the copy lacks %zu weight%s, such as %s, which from_pretrained makes random "
                  "if the config calls for them",
                  count, plural(count), show(first->path).text);
    if (edit->cast_dtype && !was_quantized && quantization_settings(edit->model->config))
        edit_note(
            edit,
            "the config loses its quantization_config, although no weight was stored quantized");
}

static bool check_request(const struct model_edit *edit, struct error *error)
{
    if (edit->cast_dtype && dtype_of(edit->cast_dtype)->size == 1)
        return fail(error, ERROR_UNSUPPORTED,
                    "from_pretrained builds no model in %s; cast to float16 or bfloat16, or write "
                    "a .safetensors file instead of %s",
                    dtype_of(edit->cast_dtype)->name, edit->destination);
    return true;
}

static void *prepare(struct model_edit *edit, struct error *error)
{
    struct hub_plan *plan = ARENA_NEW(&edit->arena, struct hub_plan, 1, error);
    const char *original = path_directory(edit->model->config->path, &edit->arena, error);
    if (!plan || !original)
        return NULL;
    plan->copy = (struct folder_copy){.edit = edit, .kind = &hub_folder_kind, .original = original};
    struct contents all;
    if (!check_request(edit, error) || !folder_copy_prepare(&plan->copy, error) ||
        !list_components(plan, error) ||
        !contents_choose(&all, edit, &safetensors_export.rules, error) ||
        !share_out(plan, all, error))
        return NULL;
    for (size_t i = 0; i < plan->count; i++)
        if (!plan_component(edit, &plan->components[i], error))
            return NULL;
    note_losses(edit);
    note_assets(edit);
    return plan;
}

static bool add_folders_above(const struct folder_copy *copy, const struct destination *folder,
                              struct span within, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct span above = span_parent(within);
    struct span part;
    for (size_t at = 0; above.size && span_next_part(above, '/', &at, &part);) {
        const char *path = arena_copy(&scratch, span_head(above, at - 1), error);
        if (!path || !folder_add_directory(copy, folder, path, error))
            return false;
    }
    return true;
}

static bool is_config(const struct hub_plan *plan, struct span within)
{
    for (size_t i = 0; i < plan->count; i++)
        if (span_is(within, plan->components[i].config_path))
            return true;
    return false;
}

static bool write_asset(const struct hub_plan *plan, const struct asset *asset,
                        const struct destination *folder, struct error *error)
{
    struct span within = path_in_folder(asset);
    if (!goes_into_copy(plan->copy.edit, asset) || asset->fault || is_config(plan, within))
        return true;
    if (!add_folders_above(&plan->copy, folder, within, error))
        return false;
    if (asset->link)
        return folder_add_link(folder, within.data, asset->link, error);
    return folder_add_file(&plan->copy, folder, within.data, asset->source, error);
}

static bool write_shard(struct model_edit *edit, struct shard *shard,
                        const struct destination *folder, struct error *error)
{
    AUTO(output_end) struct output output;
    return output_begin(&output, folder, shard->path, error) &&
           export_fill(&output, edit, &shard->layout, &safetensors_export, error) &&
           output_commit(&output, error);
}

static bool write_component(const struct folder_copy *copy, struct component *component,
                            const struct destination *folder, struct error *error)
{
    struct sharded_weights *weights = &component->weights;
    if (!add_folders_above(copy, folder, span_of(component->config_path), error))
        return false;
    for (size_t i = 0; i < weights->count; i++)
        if (!write_shard(copy->edit, &weights->shards[i], folder, error))
            return false;
    if (weights->index_path &&
        !folder_add_file(copy, folder, weights->index_path, &weights->index, error))
        return false;
    return folder_add_file(copy, folder, component->config_path, component->config, error);
}

static bool fill_folder(void *context, const struct destination *folder, struct error *error)
{
    struct hub_plan *plan = context;
    const struct assets *assets = &plan->copy.edit->model->assets;
    for (size_t i = 0; i < assets->count; i++)
        if (!write_asset(plan, &assets->items[i], folder, error))
            return false;
    for (size_t i = 0; i < plan->count; i++)
        if (!write_component(&plan->copy, &plan->components[i], folder, error))
            return false;
    return true;
}

static bool write_prepared(struct model_edit *edit, void *prepared, struct error *error)
{
    struct hub_plan *plan = prepared;
    return folder_copy_write(&plan->copy, fill_folder, plan, error);
}

const struct writer hub_writer = {.title = "a folder for from_pretrained",
                                  .prepare = prepare,
                                  .write = write_prepared,
                                  .writes_shards = true,
                                  .needs_buffers = true};
