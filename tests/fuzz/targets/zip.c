/* A zip, with its directory or without. */
#include "archive/zip.h"
#include "archive.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_archive(zip_read, span_of_input(data, size));
    return 0;
}
