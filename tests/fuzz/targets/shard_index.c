/* An index of safetensors or PyTorch shards. What follows the first NUL is each of two shards. */
#include "folder.h"
#include "whole_tree.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span input = span_of_input(data, size);
    struct span index = span_before(input, '\0');
    AUTO(folder_remove) struct folder folder = folder_new();
    folder_add(&folder, "shard1", span_from(input, index.size + 1));
    folder_add(&folder, "shard2", span_from(input, index.size + 1));
    fuzz_tree(folder_add(&folder, "model", index), VERIFY_SMALL_FIRST);
    return 0;
}
