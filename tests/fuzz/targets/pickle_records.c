/* A pickle whose objects are taken as records. No value may point into the memory that they leave.
 */
#include "formats/pytorch/pickle.h"
#include "formats/pytorch/plain_values.h"
#include "fuzz.h"

static bool take_most(void *count, const struct py_value *object, int64_t *number,
                      struct error *error)
{
    if (!span_ends_with(py_class(object), ".Metadata"))
        *number = (*(int64_t *)count)++;
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error error = {0};
    struct windowed_source input = windowed_source(span_of_input(data, size));
    AUTO(pickles_free) struct pickles pickles = {0};
    json_auto_t *values = json_object();
    int64_t count = 0;
    struct record_taker taker = {.take = take_most, .context = &count};
    budget_start_input();
    struct py_value *root = pickle_load_records(&pickles, &input.source, taker, &error);
    if (!root || !add_plain_values(values, root, &error))
        require_explained(&error);
    for (size_t i = 0; i < BUFFER_COUNT(&pickles.imports, struct span); i++) {
        struct span name = BUFFER_ITEMS(&pickles.imports, struct span)[i];
        REQUIRE(!root || span_contains(name, "."));
    }
    return 0;
}
