/* A pickle alone, which is much faster than a whole PyTorch file. It is its own storages. */
#include "formats/pytorch/plain_values.h"
#include "formats/pytorch/walk.h"
#include "fuzz.h"

static bool read_value(const struct source *source, struct error *error)
{
    AUTO(pickles_free) struct pickles pickles = {0};
    struct tensor_set set = {.path = source->path};
    AUTO(tensor_list_free) struct tensor_list list = {&set, &pickles.arena};
    AUTO(problems_free) struct problems notes = {0};
    AUTO(buffer_free) struct buffer roles = {0};
    json_auto_t *metadata = json_object();
    uint64_t offset = 0;
    struct saved_value saved = {pickle_load(&pickles, source, &offset, error), source};
    if (!saved.root || !storages_list(&saved, &pickles, error))
        return false;
    REQUIRE(offset <= source->size);
    for (size_t i = 0; i < saved.storage_count; i++)
        saved.storages[i].region = whole_of(source);
    struct tensor_sink sink = {&list, &saved, &pickles, error, &notes, &(struct buffer){0}};
    return walk_value(&sink, SPAN(""), &roles) && add_plain_values(metadata, saved.root, error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error error = {0};
    struct windowed_source input = windowed_source(span_of_input(data, size));
    budget_start_input();
    if (!read_value(&input.source, &error))
        require_explained(&error);
    return 0;
}
