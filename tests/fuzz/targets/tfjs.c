/* A TensorFlow.js model or manifest. What follows the first NUL is cut into its shards. */
#include "folder.h"
#include "whole_tree.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const shards[] = {"shard1", "shard2", "shard3"};
    struct span input = span_of_input(data, size);
    struct span json = span_before(input, '\0');
    struct span weights = span_from(input, json.size + 1);
    size_t each = divide_up(weights.size, COUNT_OF(shards));
    AUTO(folder_remove) struct folder folder = folder_new();
    for (size_t i = 0; i < COUNT_OF(shards); i++)
        folder_add(&folder, shards[i], span_head(span_from(weights, i * each), each));
    fuzz_tree(folder_add(&folder, "model", json), VERIFY_SMALL_FIRST);
    return 0;
}
