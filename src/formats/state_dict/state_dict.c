#include "formats/state_dict/state_dict.h"

#include "base/escape.h"
#include "formats/hub/assets.h"
#include "formats/hub/check/check.h"
#include "formats/hub/config.h"
#include "formats/hub/describe.h"
#include "formats/state_dict/shard_index.h"
#include "model/json.h"

#include <stdio.h>

struct loaded_shard {
    size_t end;                /* in the list, of its tensors */
    const struct fault *fault; /* if it could not be read to its end */
};

static size_t listed_count(const struct tensor_list *list)
{
    return BUFFER_COUNT(&list->tensors, struct tensor);
}

static struct tensor *listed(const struct tensor_list *list, size_t number)
{
    return &BUFFER_ITEMS(&list->tensors, struct tensor)[number];
}

static bool load_shard(const struct shard_format *format, struct model *model, struct span name,
                       struct tensor_list *list, struct loaded_shard *shard, struct error *error)
{
    const char *index_path = model->tensors.path;
    const struct source *source = model_open_part(model, index_path, name, error);
    if (source)
        model->tensors.path = source->path; /* for the faults of its tensors */
    bool is_whole = source && format->load(model, source, list, error);
    model->tensors.path = index_path;
    shard->end = listed_count(list);
    return is_whole || (model_lose_part(model, source ? source->path : index_path, error) &&
                        (shard->fault = arena_fault(&model->arena, error)));
}

/* Returns whether each tensor that the index knows lies only where that says. */
static bool mark_found_keys(const struct tensor_list *list, const struct shard_index *index,
                            const struct loaded_shard *shards)
{
    bool are_in_place = true;
    for (size_t shard = 0, i = 0; shard < shard_count(index); shard++) {
        for (; i < shards[shard].end; i++) {
            struct mapped_key *mapped = shard_index_find(index, listed(list, i)->key);
            if (mapped) {
                mapped->is_in_any_shard = true;
                mapped->is_in_its_shard |= mapped->shard_number == shard;
                are_in_place &= mapped->shard_number == shard;
            }
        }
    }
    return are_in_place;
}

/* Loaders take all that the shards hold, so a tensor may lie elsewhere than the index says, or not
 * be in it. Only where two shards have one key does the index decide. */
static void drop_stale_copies(struct tensor_list *list, const struct shard_index *index,
                              const struct loaded_shard *shards)
{
    size_t kept = 0;
    for (size_t shard = 0, i = 0; shard < shard_count(index); shard++) {
        for (; i < shards[shard].end; i++) {
            const struct mapped_key *mapped = shard_index_find(index, listed(list, i)->key);
            if (!mapped || !mapped->is_in_its_shard || mapped->shard_number == shard)
                *listed(list, kept++) = *listed(list, i);
        }
    }
    list->tensors.size = kept * sizeof(struct tensor);
}

static bool add_absent_tensors(struct tensor_list *list, const struct shard_index *index,
                               const struct loaded_shard *shards, struct error *error)
{
    for (size_t i = 0; i < BUFFER_COUNT(&index->keys, struct mapped_key); i++) {
        const struct mapped_key *mapped = &BUFFER_ITEMS(&index->keys, struct mapped_key)[i];
        if (mapped->is_in_any_shard || shard_index_find(index, mapped->key)->is_in_any_shard)
            continue;
        const struct fault *fault = shards[mapped->shard_number].fault;
        if (fault)
            error_set(error, fault->code, "tensor %s cannot be read: %s", show(mapped->key).text,
                      fault->message);
        else
            error_set(error, ERROR_DAMAGED,
                      "%s places tensor %s in %s, but no shard holds it; copy the index and the "
                      "shards from the same save",
                      list->set->path, show(mapped->key).text, show(mapped->shard).text);
        fault = arena_fault(list->arena, error);
        if (!fault || !tensor_list_add_unknown(list, mapped->key, fault, error))
            return false;
    }
    return true;
}

static bool load_shards(const struct shard_format *format, struct model *model,
                        const struct source *source, struct tensor_list *list, struct error *error)
{
    AUTO(shard_index_free) struct shard_index index = {0};
    struct state_dict *own = model->own;
    if (!shard_index_read(&index, whole_of(source), own->metadata, error) &&
        (!shard_count(&index) || !model_lose_part(model, source->path, error)))
        return false;
    own->shard_count = shard_count(&index);
    struct loaded_shard *shards =
        ARENA_NEW(&index.arena, struct loaded_shard, own->shard_count, error);
    if (!shards)
        return false;
    for (size_t i = 0; i < own->shard_count; i++)
        if (!load_shard(format, model, shard_name(&index, i), list, &shards[i], error))
            return false;
    if (!mark_found_keys(list, &index, shards))
        drop_stale_copies(list, &index, shards);
    return add_absent_tensors(list, &index, shards, error);
}

/* Loaders keep whichever comes last, without a word. */
static bool reject_repeated_keys(struct tensor_list *list, struct tensor *tensors,
                                 struct error *error)
{
    for (size_t i = 1; i < list->set->count; i++)
        if (span_equal(tensors[i - 1].key, tensors[i].key) &&
            !tensor_list_reject(list, &tensors[i - 1], ERROR_DAMAGED,
                                "is replaced by a later one of the same name; save it again",
                                error))
            return false;
    return true;
}

/* What lies beside the weights, in their folder and among them. */
static bool open_surroundings(struct model *model, struct tensor *tensors, struct error *error)
{
    struct state_dict *own = model->own;
    if (!config_find(model, error))
        return false;
    json_t *quantization = quantization_settings(model->config);
    config_find_ties(model);
    return find_quantized(&own->quantized, model, tensors, quantization, error) &&
           open_folder_assets(model, error);
}

bool state_dict_open(const struct shard_format *format, struct model *model, struct error *error)
{
    AUTO(tensor_list_free) struct tensor_list list = {&model->tensors, &model->arena};
    struct state_dict *own = model->own;
    char head[PROBE_HEAD_SIZE];
    if (!(own->metadata = keep_json(json_object(), &model->arena, error)))
        return false;
    const struct source *source = model_open_file(model, model->location.path, error);
    size_t head_size = source ? MIN(source->size, sizeof head) : 0;
    if (!source || !source_read_step(source, 0, head, head_size, error))
        return false;
    if (is_shard_index(source->path, (struct span){head, head_size})) {
        if (!load_shards(format, model, source, &list, error))
            return false;
    } else if (!format->load(model, source, &list, error) &&
               (!listed_count(&list) || error->code == ERROR_LIMIT ||
                !model_lose_part(model, source->path, error))) {
        return false;
    }
    if (!own->shard_count && shard_likelihood(source->path) == SHARD_SURELY) {
        report_lone_shard(&model->problems, SEVERITY_ERROR, source->path, ".index.json");
        model->tensors.incomplete = true;
    }
    struct tensor *tensors = tensor_list_finish(&list, error);
    bool may_repeat_keys = format->may_repeat_keys && !own->shard_count;
    return tensors && (may_repeat_keys || reject_repeated_keys(&list, tensors, error)) &&
           open_surroundings(model, tensors, error);
}

bool state_dict_describe(const struct model *model, fact_visitor *visit, void *context,
                         struct error *error)
{
    const struct state_dict *own = model->own;
    char count[24];
    snprintf(count, sizeof count, "%zu", own->shard_count);
    if (own->shard_count)
        visit(context, "Shards", span_of(count));
    describe_architecture(model->config, visit, context);
    describe_quantized(&own->quantized, visit, context);
    return true;
}

json_t *state_dict_metadata(const struct model *model, struct error *error)
{
    json_t *copy = json_deep_copy(((const struct state_dict *)model->own)->metadata);
    return copy || fail_memory(error) ? copy : NULL;
}

bool state_dict_check(const struct model *model, struct problems *problems, struct error *error)
{
    const char *path = model->location.path;
    bool has_index = ((const struct state_dict *)model->own)->shard_count;
    if (!has_index && shard_likelihood(path) == SHARD_PERHAPS)
        report_lone_shard(problems, SEVERITY_WARNING, path, ".index.json");
    return check_folder(model, problems, error);
}
