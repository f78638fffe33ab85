#include "formats/gguf/gguf.h"

#include "base/escape.h"
#include "base/path.h"
#include "formats/gguf/mixture.h"
#include "formats/gguf/own.h"
#include "formats/gguf/splits.h"
#include "formats/gguf/tensors.h"

#include <inttypes.h>

/* What llama.cpp takes. */
#define LONGEST_NAME 63
#define MOST_AXES 4

static bool probe_gguf(const struct probe *probe, struct bid *bid, struct error *error)
{
    if (!span_starts_with(probe->head, GGUF_MAGIC))
        return true;
    /* Text may start with the same letters, but has no zeros where the version is. */
    struct span version = span_head(span_from(probe->head, strlen(GGUF_MAGIC)), sizeof(uint32_t));
    if (version.size == sizeof(uint32_t) && !memchr(version.data, 0, version.size))
        return true;
    bid->certainty = CERTAINTY_SURE;
    return split_find_whole(probe, bid, error);
}

static bool report_repeated_key(struct problems *problems, const struct gguf_metadata *metadata,
                                struct error *error)
{
    AUTO(buffer_free) struct buffer list = {0};
    const char *path = metadata->source->path;
    for (size_t i = 0; i < metadata->count; i++)
        BUFFER_PUSH(&list, metadata->entries[i].key);
    const struct span *keys = BUFFER_ITEMS(&list, struct span);
    size_t count = BUFFER_COUNT(&list, struct span);
    sort_items(list.data, count, sizeof *keys, span_order);
    for (size_t i = 1; i < count; i++) {
        if (!span_equal(keys[i - 1], keys[i]))
            continue;
        problems_report(problems, SEVERITY_ERROR, PROBLEM_UNLOADABLE, path,
                        "%s has the key %s twice, so llama.cpp refuses it; convert the model again",
                        path, show(keys[i]).text);
        break;
    }
    return buffer_ok(&list, error);
}

/* What other programs write and read, and llama.cpp does not; or NULL. */
static const char *extension_in(const struct gguf_header *header)
{
    for (size_t i = 0; i < header->tensor_count; i++) {
        if (header->tensors[i].name.size > LONGEST_NAME)
            return "a tensor whose name is longer than 63 bytes";
        if (header->tensors[i].shape.rank > MOST_AXES)
            return "a tensor with more than 4 axes";
    }
    return header->metadata.has_nested_arrays ? "an array of arrays in its metadata" : NULL;
}

struct opening {
    struct model *model;
    struct gguf_model *own;
    struct tensor_list list;
    uint64_t stated_tensors; /* of the whole split */
    struct mixture mixture;
};

static void opening_free(struct opening *opening)
{
    tensor_list_free(&opening->list);
}

static bool add_file(struct opening *opening, const struct gguf_header *header, struct error *error)
{
    struct model *model = opening->model;
    const char *path = header->metadata.source->path;
    const char *extension = extension_in(header);
    if (extension)
        problems_report(&model->problems, SEVERITY_WARNING, PROBLEM_UNLOADABLE, path,
                        "%s has %s, so llama.cpp refuses it; load it with the program that it was "
                        "made for",
                        path, extension);
    if (!report_repeated_key(&model->problems, &header->metadata, error))
        return false;
    if (!gguf_count_of(gguf_find(&header->metadata, "split.no"))) {
        opening->own->version = header->version;
        opening->own->metadata = header->metadata;
        model->has_large_metadata = header->metadata.count > 0;
    }
    model->tensors.path = path; /* for the faults of its tensors */
    bool is_added = gguf_add_tensors(&opening->list, header, &model->problems, error);
    model->tensors.path = model->location.path;
    return is_added;
}

/* As the metadata has it. The stem is empty. */
static struct split_name stated_part(const struct gguf_header *header)
{
    uint64_t number = gguf_count_of(gguf_find(&header->metadata, "split.no"));
    uint64_t count = gguf_count_of(gguf_find(&header->metadata, "split.count"));
    return (struct split_name){.number = (unsigned)MIN(number, UINT16_MAX) + 1,
                               .count = (unsigned)MIN(count, UINT16_MAX)};
}

static bool add_part(struct opening *opening, const struct gguf_header *header, unsigned number,
                     struct error *error)
{
    const char *path = header->metadata.source->path;
    struct split_name stated = stated_part(header);
    if (stated.number != number || stated.count != opening->own->part_count) {
        error_set(error, ERROR_DAMAGED,
                  "%s is by its metadata part %u of %u; copy all the parts of one split, under "
                  "their own names",
                  path, stated.number, MAX(stated.count, 1));
        return model_lose_part(opening->model, path, error);
    }
    uint64_t tensors = gguf_count_of(gguf_find(&header->metadata, "split.tensors.count"));
    opening->stated_tensors = MAX(opening->stated_tensors, tensors);
    const struct buffer *added = &opening->list.tensors;
    size_t first = BUFFER_COUNT(added, struct tensor);
    if (!add_file(opening, header, error))
        return false;
    size_t count = BUFFER_COUNT(added, struct tensor) - first;
    if (count)
        mixture_add_part(&opening->mixture, path, BUFFER_ITEMS(added, struct tensor) + first, count,
                         &opening->model->problems);
    return true;
}

static bool open_part(struct opening *opening, struct split_name split, unsigned number,
                      struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct model *model = opening->model;
    const char *path = split_part_path(split, number, &scratch, error);
    if (!path)
        return false;
    struct gguf_header header = {0};
    const struct source *source =
        model_open_part(model, model->location.path, span_of(path_name(path)), error);
    if (!source || !gguf_read_header(&header, source, &model->arena, error))
        return model_lose_part(model, path, error);
    return add_part(opening, &header, number, error);
}

/* `given` is the header of the part that the location names, or NULL if that cannot be read. */
static bool add_parts(struct opening *opening, struct split_name split,
                      const struct gguf_header *given, struct error *error)
{
    struct model *model = opening->model;
    opening->own->part_count = split.count;
    if (given && !add_part(opening, given, split.number, error))
        return false;
    for (unsigned number = 1; number <= split.count; number++)
        if (number != split.number && !open_part(opening, split, number, error))
            return false;
    size_t count = BUFFER_COUNT(&opening->list.tensors, struct tensor);
    if (model->tensors.incomplete || !opening->stated_tensors || count == opening->stated_tensors)
        return true;
    error_set(error, ERROR_DAMAGED,
              "%s states %" PRIu64 " tensors, but its parts hold %zu; copy all the parts of one "
              "split",
              model->location.path, opening->stated_tensors, count);
    return model_lose_part(model, model->location.path, error);
}

static bool add_files(struct opening *opening, struct error *error)
{
    struct model *model = opening->model;
    const char *path = model->location.path;
    struct split_name split = split_name_of(path);
    struct gguf_header header = {0};
    const struct source *source = model_open_file(model, path, error);
    if (!source || !gguf_read_header(&header, source, &model->arena, error)) {
        if (split.count < 2 || !model_lose_part(model, path, error))
            return false;
        return add_parts(opening, split, NULL, error);
    }
    struct split_name stated = stated_part(&header);
    if (stated.count < 2)
        return add_file(opening, &header, error);
    if (split.count)
        return add_parts(opening, split, &header, error);
    error_set(error, ERROR_MISSING_SHARD,
              "%s is part %u of %u, and the others cannot be found from its name; put them side "
              "by side, named as in NAME-%05u-of-%05u.gguf",
              path, stated.number, stated.count, stated.number, stated.count);
    if (!model_lose_part(model, path, error))
        return false;
    return add_file(opening, &header, error);
}

static bool reject_namesakes(struct tensor_list *list, struct tensor *tensors, struct error *error)
{
    const char *what = "is there twice, so llama.cpp refuses it; convert the model again";
    for (size_t i = 1; i < list->set->count; i++)
        if (span_equal(tensors[i - 1].key, tensors[i].key) &&
            (!tensor_list_reject(list, &tensors[i - 1], ERROR_DAMAGED, what, error) ||
             !tensor_list_reject(list, &tensors[i], ERROR_DAMAGED, what, error)))
            return false;
    return true;
}

static bool open_gguf(struct model *model, struct error *error)
{
    model->own = ARENA_NEW(&model->arena, struct gguf_model, 1, error);
    AUTO(opening_free)
    struct opening opening = {.model = model,
                              .own = model->own,
                              .list = {.set = &model->tensors, .arena = &model->arena}};
    if (!model->own || !add_files(&opening, error))
        return false;
    struct tensor *tensors = tensor_list_finish(&opening.list, error);
    if (!tensors)
        return false;
    return reject_namesakes(&opening.list, tensors, error);
}

/* The converter works out the frequencies of a rotary embedding from the config. */
static bool label(const struct model *model, const struct tensor_set *set,
                  struct tensor_label *labels, struct arena *arena, struct error *error)
{
    for (size_t i = 0; i < set->count; i++)
        if (span_starts_with_any(set->tensors[i].key, WORDS("rope_freqs.", "rope_factors_")))
            labels[i].role = ROLE_OTHER;
    return true;
}

static json_t *metadata(const struct model *model, struct error *error)
{
    return gguf_metadata_as_json(&((const struct gguf_model *)model->own)->metadata, error);
}

static const char *recognize(struct span head)
{
    return span_starts_with(head, GGUF_MAGIC) ? "a GGUF model" OPEN_IT : NULL;
}

const struct format gguf_format = {
    .name = "gguf",
    .title = "GGUF",
    .probe = probe_gguf,
    .open = open_gguf,
    .names = {.models = WORDS("*.gguf")},
    .recognize = recognize,
    .version = split_version,
    .label = label,
    .describe = gguf_describe,
    .metadata = metadata,
    .check = gguf_check,
    .conversion = gguf_conversion,
};
