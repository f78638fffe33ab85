/* A GGUF file; or, if its magic number comes again, the two parts of a split. */
#include "folder.h"
#include "whole_tree.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span input = span_of_input(data, size);
    struct span rest = span_from(input, 1);
    const char *second = memmem(rest.data, rest.size, "GGUF", strlen("GGUF"));
    if (!second) {
        fuzz_file(input);
        return 0;
    }
    size_t first_size = (size_t)(second - input.data);
    AUTO(folder_remove) struct folder folder = folder_new();
    folder_add(&folder, "model-00001-of-00002.gguf", span_head(input, first_size));
    fuzz_tree(folder_add(&folder, "model-00002-of-00002.gguf", span_from(input, first_size)),
              VERIFY_SMALL_FIRST);
    return 0;
}
