/* The file named "checkpoint". It is sniffed first, so this covers that too. */
#include "formats/tensorflow/checkpoint/state_file.h"

#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(arena_free) struct arena arena = {0};
    struct windowed_source file = windowed_source(span_of_input(data, size));
    struct error error = {0};
    const char *latest = state_file_latest(&file.source, &arena, &error);
    if (latest)
        REQUIRE(latest[0] && strlen(latest) < size);
    else
        require_explained(&error);
    return 0;
}
