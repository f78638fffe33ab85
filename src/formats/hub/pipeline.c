#include "formats/hub/pipeline.h"

#include "base/escape.h"
#include "base/limits.h"
#include "base/path.h"
#include "formats/hub/assets.h"
#include "formats/hub/check/check.h"
#include "formats/hub/config.h"
#include "formats/hub/describe.h"
#include "formats/hub/names.h"
#include "formats/hub/weights.h"
#include "model/json.h"
#include "model/names/labels.h"
#include "tensor/tensor_list.h"

/* The listing is empty if that is no folder, or cannot be read. */
static bool list_part(const struct listing *folder, const char *name, struct listing *part,
                      struct arena *arena, struct error *error)
{
    const char *path = path_join(folder->directory, name, arena, error);
    if (!path)
        return false;
    *part = (struct listing){.store = folder->store, .directory = path};
    return !store_is_directory(folder->store, path) ||
           store_list(folder->store, path, part, arena, error) || error_is_permanent(error);
}

static bool has_any_weights(const struct listing *part)
{
    AUTO(buffer_free) struct buffer variants = {0};
    return weights_in(part, NULL) || list_variants(&variants, part);
}

bool locate_pipeline(const struct listing *folder, struct location *location, struct arena *arena,
                     struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    if (!listing_has(folder, PIPELINE_NAME))
        return true;
    for (size_t i = 0; i < folder->count; i++) {
        struct listing part = {0};
        const struct listed_name *entry = &folder->names[i];
        if (entry->type != DT_REG && !list_part(folder, entry->name.data, &part, &scratch, error))
            return false;
        if (has_any_weights(&part)) {
            location->path = path_join(folder->directory, PIPELINE_NAME, arena, error);
            return location->path;
        }
    }
    return true;
}

bool is_pipeline(const struct model *model)
{
    return model->location.format->open == pipeline_open;
}

struct assembly {
    struct model *model;
    struct listing folder;
    struct tensor_list tensors;
    struct buffer choices; /* what the notice says of them */
    bool has_wanted_variant;
    struct arena scratch;
};

static void assembly_free(struct assembly *assembly)
{
    tensor_list_free(&assembly->tensors);
    buffer_free(&assembly->choices);
    arena_free(&assembly->scratch);
}

static void note_choice(struct assembly *assembly, const char *part, const char *file)
{
    buffer_printf(&assembly->choices, "%s%s/%s", assembly->choices.size ? ", " : "", part, file);
}

/* As diffusers does, it takes the usual weights of a part that lacks the variant. People often
 * download just one variant, which then needs no asking for. NULL if the part has nothing to load.
 */
static const char *choose_weights(struct assembly *assembly, const struct listing *part)
{
    AUTO(buffer_free) struct buffer variants = {0};
    size_t variant_count = list_variants(&variants, part);
    const char *wanted = store_variant(part->store);
    const char *name = wanted ? weights_in(part, wanted) : NULL;
    assembly->has_wanted_variant |= name != NULL;
    if (!name)
        name = weights_in(part, NULL);
    if (!name && variant_count == 1)
        name = weights_in(part, buffer_text(&variants));
    if (name && (variant_count || wanted))
        note_choice(assembly, path_name(part->directory), name);
    return name;
}

static bool add_tensors(struct assembly *assembly, const struct pipeline_part *part,
                        struct error *error)
{
    AUTO(buffer_free) struct buffer key = {0};
    const struct tensor_set *set = model_tensors(part->model, error);
    if (!set)
        return false;
    assembly->model->tensors.incomplete |= set->incomplete;
    for (const struct tensor *own = set->tensors; own && own < set->tensors + set->count; own++) {
        key.size = 0;
        buffer_printf(&key, "%s/", part->name);
        buffer_add_span(&key, own->key);
        if (!buffer_ok(&key, error))
            return false;
        struct tensor *tensor =
            tensor_list_add(&assembly->tensors, buffer_span(&key), own->dtype, own->shape, error);
        if (!tensor)
            return false;
        struct tensor renamed = *own;
        renamed.key = tensor->key;
        renamed.set = tensor->set;
        *tensor = renamed;
    }
    return true;
}

/* The part's config is left to be an asset. */
static bool take_files(struct model *model, const struct model *part, struct error *error)
{
    for (size_t i = 0; i < model_file_count(part); i++)
        if (!part->config || model_file(part, i) != part->config->source)
            model_add_file(model, model_file(part, i));
    problems_add_all(&model->problems, &part->problems);
    buffer_add(&model->parts, part->parts.data, part->parts.size);
    return buffer_ok(&model->parts, error);
}

/* So that the configs of two pipelines can be compared as one. */
static bool take_config(struct model *model, const struct pipeline_part *part, struct error *error)
{
    struct model_config *whole = model->config;
    const struct model_config *own = part->model->config;
    if (!own || !own->settings || !whole->settings) {
        whole->fault = whole->fault || !own ? whole->fault : own->fault;
        return true;
    }
    const char *key = path_join(part->name, "config", &model->arena, error);
    return key && (json_object_set_nocheck(whole->settings, key, own->settings) == 0 ||
                   fail_memory(error));
}

static bool open_part(struct assembly *assembly, const struct listing *folder, const char *weights,
                      struct error *error)
{
    struct model *model = assembly->model;
    struct pipeline *pipeline = model->own;
    struct model_options options = model->options;
    options.is_inner = true;
    options.lenient = true;
    struct location location;
    if (pipeline->count == LIMIT_PIPELINE_PARTS)
        return fail_over_limit(error, model->location.path, LIMIT_PIPELINE_PARTS, "parts");
    if (!locate_weights(folder, weights, &location, &assembly->scratch, error) ||
        !model_watch(model, location.path, error))
        return false;
    struct model *opened = model_open(&location, &options, error);
    if (!opened || !model_keep(model, opened, error))
        return false;
    struct pipeline_part *part = &pipeline->parts[pipeline->count++];
    part->model = opened;
    part->name = arena_copy(&model->arena, span_of(path_name(folder->directory)), error);
    return part->name && take_files(model, opened, error) && take_config(model, part, error) &&
           add_tensors(assembly, part, error);
}

/* The index has the library and the class of each part. Empty if it has no such part. */
static struct span class_of_part(const json_t *index, const char *name)
{
    const json_t *entry = json_object_get(index, name);
    bool is_part = name[0] != '_' && json_array_size(entry) == 2;
    bool is_folder_name = !strchr(name, '/') && is_plain_path(span_of(name));
    return is_part && is_folder_name ? span_of_json(json_array_get(entry, 1)) : SPAN("");
}

static bool has_no_weights(struct span class)
{
    return span_contains_any(class,
                             WORDS("Tokenizer", "Scheduler", "Processor", "Extractor", "Guidance"));
}

static bool report_missing(struct model *model, const struct listing *part, struct error *error)
{
    AUTO(buffer_free) struct buffer variants = {0};
    model->tensors.incomplete = true;
    if (list_variants(&variants, part))
        return fail(error, ERROR_AMBIGUOUS,
                    "%s has only the variants %s; pick one with -o variant=", part->directory,
                    buffer_text(&variants));
    problems_report(&model->problems, SEVERITY_ERROR, problem_of_error(ERROR_MISSING_SHARD),
                    part->directory,
                    "%s is a part of the pipeline, but lacks its weights or its " CONFIG_NAME
                    "; copy it from where %s came from",
                    part->directory, model->location.path);
    return model_watch(model, part->directory, error);
}

/* Whether it has settings, and they are not those of a model. */
static bool is_other_kind_of_part(const struct listing *part)
{
    for (size_t i = 0; i < part->count; i++)
        if (span_ends_with(part->names[i].name, "_config.json"))
            return !listing_has(part, CONFIG_NAME) && !first_weights_file(part);
    return false;
}

static bool add_part(struct assembly *assembly, const char *name, bool is_needed,
                     struct error *error)
{
    struct listing part;
    if (!list_part(&assembly->folder, name, &part, &assembly->scratch, error))
        return false;
    const char *weights = choose_weights(assembly, &part);
    if (weights)
        return open_part(assembly, &part, weights, error);
    return !is_needed || is_other_kind_of_part(&part) ||
           report_missing(assembly->model, &part, error);
}

/* Without a readable index, every folder with weights is taken for a part. */
static bool add_parts(struct assembly *assembly, struct error *error)
{
    json_t *settings = assembly->model->config->settings;
    if (!settings) {
        for (size_t i = 0; i < assembly->folder.count; i++)
            if (!add_part(assembly, assembly->folder.names[i].name.data, false, error))
                return false;
        return true;
    }
    json_auto_t *index = json_copy(settings); /* which the parts add their own to */
    if (!index)
        return fail_memory(error);
    for (void *at = json_object_iter(index); at; at = json_object_iter_next(index, at)) {
        const char *name = json_object_iter_key(at);
        struct span class = class_of_part(index, name);
        if (class.size && !add_part(assembly, name, !has_no_weights(class), error))
            return false;
    }
    return true;
}

static const struct tensor *counterpart(const struct tensor *tensors, const struct tensor *own)
{
    return own ? &tensors[tensor_number(own)] : NULL;
}

/* Has the scales of a part's weights be tensors of the pipeline too. */
static bool place_part(struct model *model, struct pipeline_part *part, struct tensor *all,
                       struct error *error)
{
    const char *prefix = path_join(part->name, "", &model->arena, error);
    const struct tensor_set *set = prefix ? model_tensors(part->model, error) : NULL;
    if (!set)
        return false;
    part->first_tensor = span_lower_bound(span_of(prefix), all, model->tensors.count, sizeof *all);
    struct tensor *tensors = all + part->first_tensor;
    for (struct tensor *tensor = tensors; tensor < tensors + set->count; tensor++) {
        if (!tensor->quantization)
            continue;
        struct quantization *moved = ARENA_NEW(&model->arena, struct quantization, 1, error);
        if (!moved)
            return false;
        *moved = *tensor->quantization;
        moved->scale_tensor = counterpart(tensors, moved->scale_tensor);
        moved->factor_tensor = counterpart(tensors, moved->factor_tensor);
        moved->zero_point_tensor = counterpart(tensors, moved->zero_point_tensor);
        tensor->quantization = moved;
    }
    return true;
}

static bool finish(struct assembly *assembly, struct error *error)
{
    struct model *model = assembly->model;
    struct pipeline *pipeline = model->own;
    const char *wanted = store_variant(model->location.store);
    if (wanted && !assembly->has_wanted_variant)
        return fail(error, ERROR_NOT_FOUND,
                    "no part of %s has the variant %s; see the names of their files",
                    assembly->folder.directory, wanted);
    struct tensor *tensors = tensor_list_finish(&assembly->tensors, error);
    if (!tensors)
        return false;
    for (size_t i = 0; i < pipeline->count; i++)
        if (!place_part(model, &pipeline->parts[i], tensors, error))
            return false;
    if (pipeline->count)
        model->format_name = pipeline->parts->model->format_name;
    return !assembly->choices.size ||
           model_notice(model, error, "chose %s", buffer_text(&assembly->choices));
}

bool pipeline_open(struct model *model, struct error *error)
{
    struct store *store = model->location.store;
    AUTO(assembly_free)
    struct assembly assembly = {.model = model,
                                .tensors = {.set = &model->tensors, .arena = &model->arena}};
    struct pipeline *pipeline = ARENA_NEW(&model->arena, struct pipeline, 1, error);
    const char *folder = path_directory(model->location.path, &assembly.scratch, error);
    if (!pipeline || !folder ||
        !store_list(store, folder, &assembly.folder, &assembly.scratch, error))
        return false;
    model->own = pipeline;
    pipeline->parts = ARENA_NEW(&model->arena, struct pipeline_part, LIMIT_PIPELINE_PARTS, error);
    struct model_config *config = config_read(store, folder, PIPELINE_NAME, &model->arena, error);
    return pipeline->parts && config && config_adopt(model, config, error) &&
           add_parts(&assembly, error) && finish(&assembly, error) &&
           open_folder_assets(model, error);
}

bool pipeline_label(const struct model *model, const struct tensor_set *set,
                    struct tensor_label *labels, struct arena *arena, struct error *error)
{
    const struct pipeline *pipeline = model->own;
    for (const struct pipeline_part *part = pipeline->parts;
         part < pipeline->parts + pipeline->count; part++) {
        const struct tensor_label *own = model_labels(part->model, error);
        const struct tensor_set *own_set = own ? model_tensors(part->model, error) : NULL;
        if (!own_set)
            return false;
        for (size_t i = 0; i < own_set->count; i++) {
            labels[part->first_tensor + i].role = own[i].role;
            labels[part->first_tensor + i].holds_scales = own[i].holds_scales;
        }
    }
    return true;
}

bool pipeline_describe(const struct model *model, fact_visitor *visit, void *context,
                       struct error *error)
{
    const struct pipeline *pipeline = model->own;
    AUTO(buffer_free) struct buffer text = {0};
    describe_architecture(model->config, visit, context);
    for (size_t i = 0; i < pipeline->count; i++) {
        const struct model *part = pipeline->parts[i].model;
        text.size = 0;
        buffer_printf(&text, "%s: ", pipeline->parts[i].name);
        print_architecture_briefly(&text, part->config);
        buffer_printf(&text, "in %s", part->title);
        visit(context, "Part", buffer_span(&text));
    }
    return buffer_ok(&text, error);
}

/* Those without weights, whose loss leaves the tensors whole. */
static bool check_other_parts(const struct model *model, struct problems *problems,
                              struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    json_t *index = model->config->settings;
    const char *folder = path_directory(model->location.path, &scratch, error);
    for (void *at = json_object_iter(index); at; at = json_object_iter_next(index, at)) {
        const char *name = json_object_iter_key(at);
        const char *path = folder ? path_join(folder, name, &scratch, error) : NULL;
        if (!path)
            return false;
        if (!has_no_weights(class_of_part(index, name)))
            continue;
        struct store *store = model->location.store;
        struct listing part;
        bool is_empty = store_list(store, path, &part, &scratch, &(struct error){0}) && !part.count;
        if (is_empty || !store_has(store, path))
            problems_report(problems, SEVERITY_ERROR, PROBLEM_MISSING_ASSET, path,
                            "%s is a part of the pipeline, and is %s; copy it from where %s "
                            "came from",
                            path, is_empty ? "empty" : "missing", model->location.path);
    }
    return true;
}

bool pipeline_check(const struct model *model, struct problems *problems, struct error *error)
{
    const struct pipeline *pipeline = model->own;
    for (size_t i = 0; i < pipeline->count; i++) {
        const struct model *part = pipeline->parts[i].model;
        const struct format *format = part->location.format;
        if (format->check && !part->is_unreadable && !format->check(part, problems, error))
            return false;
    }
    return check_other_parts(model, problems, error) && check_folder(model, problems, error);
}
