/* A gzip file of one or more members, around a tar or anything else. */
#include "archive/gzip.h"
#include "archive.h"

#define MOST_INFLATED (16 * MIB)

static const struct archive *read_gzip(const struct source *source, struct arena *arena,
                                       struct error *error)
{
    return gzip_read(source, MOST_INFLATED, arena, error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_archive(read_gzip, span_of_input(data, size));
    return 0;
}
