/* A V2 checkpoint, in a folder as folder.h describes it. */
#include "checkpoint.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_checkpoint(span_of_input(data, size), false);
    return 0;
}
