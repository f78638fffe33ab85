/* An npy file. */
#include "whole_tree.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_file(span_of_input(data, size));
    return 0;
}
