/* What the HDF5 helper says, which a damaged file may have steered. The input is the file too. */
#include "formats/hdf5/listing.h"
#include "formats/keras/legacy.h"
#include "formats/keras/numbered.h"
#include "fuzz.h"

#define MOST_TENSORS_READ 20

static bool read_tensor(void *tensor, uint64_t offset, void *out, size_t size, struct error *error)
{
    return tensor_read(tensor, offset, out, size, error);
}

static void read_tensors(const struct tensor_set *set)
{
    for (size_t i = 0; i < MIN(set->count, MOST_TENSORS_READ); i++) {
        struct error error = {0};
        uint64_t size;
        budget_start_operation();
        if (!set->tensors[i].fault && tensor_size(&set->tensors[i], &size, &error))
            require_consistent_reads(read_tensor, (void *)&set->tensors[i], size);
    }
}

static bool name_tensors(const struct hdf5_outline *outline, const struct tensor_set *set,
                         struct arena *arena, struct error *error)
{
    budget_start_operation();
    struct span text = hdf5_text(outline, SPAN(""), "model_config");
    json_t *json = python_json_parse(text, set->path, arena, error);
    const struct keras_config *config =
        json ? keras_config_read(json, NULL, set->path, arena, error) : NULL;
    struct tensor_label *labels = ARENA_NEW(arena, struct tensor_label, set->count, error);
    for (size_t i = 0; labels && i < set->count; i++)
        labels[i].name = set->tensors[i].key;
    return labels &&
           (has_legacy_weights(outline)
                ? label_legacy_weights(outline, config, set, labels, arena, error)
                : label_numbered_weights(outline, config, set->count % 2 ? 3 : 2, set, labels,
                                         arena, error)) &&
           (!config || keras_layers(config, set, labels, arena, error));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span input = span_of_input(data, size);
    struct windowed_source file = windowed_source(input);
    AUTO(arena_free) struct arena arena = {0};
    AUTO(memo_free) struct memo memo = MEMO_INITIALIZER;
    AUTO(problems_free) struct problems problems = {0};
    struct tensor_set set = {&memo, file.source.path};
    AUTO(hdf5_listing_free) struct hdf5_listing listing = {{&set, &arena}, &problems};
    struct hdf5_outline outline;
    struct error error = {0};
    budget_start_input();
    budget_start_operation();
    if (!hdf5_list_records(&listing, &file.source, input, &error) ||
        !hdf5_listing_finish(&listing, &outline, &error)) {
        require_explained(&error);
        return 0;
    }
    report_missing_variables(&outline, &set, &problems);
    read_tensors(&set);
    if (!name_tensors(&outline, &set, &arena, &error))
        require_explained(&error);
    return 0;
}
