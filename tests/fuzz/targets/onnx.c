/* An ONNX model. Any bytes will do for external data, so it gets its own. */
#include "folder.h"
#include "whole_tree.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span input = span_of_input(data, size);
    AUTO(folder_remove) struct folder folder = folder_new();
    folder_add(&folder, "external.data", input);
    fuzz_tree(folder_add(&folder, "model", input), VERIFY_SMALL_FIRST);
    return 0;
}
