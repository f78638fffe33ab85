/* Stands in for libFuzzer: runs a target once on each file that is named. */
#include "fuzz.h"

#include "io/file.h"

static bool replay(const char *path, struct error *error)
{
    AUTO(arena_free) struct arena arena = {0};
    const struct source *source = source_open(path, &arena, error);
    if (!source)
        return false;
    /* Not from the arena, so that AddressSanitizer sees a read past its end. */
    AUTO(free_pointer) uint8_t *data = malloc(MAX(source->size, 1));
    if (!data)
        return fail_memory(error);
    if (!source_read(source, 0, data, source->size, error))
        return false;
    fprintf(stderr, "Running: %s\n", path);
    LLVMFuzzerTestOneInput(data, source->size);
    return true;
}

int main(int count, char **arguments)
{
    struct error error;
    if (count < 2) {
        fprintf(stderr, "usage: %s FILE...\n", arguments[0]);
        return 2;
    }
    for (int i = 1; i < count; i++) {
        if (!replay(arguments[i], &error)) {
            fprintf(stderr, "%s\n", error.message);
            return 2;
        }
    }
    return 0;
}
