#include "fuzz.h"

#include "base/crc32c.h"
#include "base/interrupt.h"

#include <stdatomic.h>

#define STEPS_AT_FIRST 400
#define STEPS_OF_COMMAND 20000
#define STEPS_ONCE_INTERRUPTED 4

static bool read_windowed(const struct source *source, uint64_t offset, void *out, size_t size,
                          struct error *error)
{
    memcpy(out, ((const struct windowed_source *)source)->bytes + offset, size);
    return true;
}

struct windowed_source windowed_source(struct span bytes)
{
    return (struct windowed_source){{.path = "input", .size = bytes.size, .read = read_windowed},
                                    bytes.data};
}

void require_explained(const struct error *error)
{
    REQUIRE(error->code != ERROR_NONE && error->message[0]);
    for (const char *next = error->message; *next; next++)
        REQUIRE((uint8_t)*next >= ' ' && *next != 0x7F);
}

static atomic_long steps_left;
static atomic_bool was_interrupted;

static bool is_over_budget(void *context)
{
    if (steps_left-- > 0)
        return false;
    was_interrupted = true;
    return true;
}

void budget_start_input(void)
{
    interrupt_hook = (struct interrupt_hook){is_over_budget};
    was_interrupted = false;
    budget_start_operation();
}

void budget_start_operation(void)
{
    steps_left = was_interrupted ? STEPS_ONCE_INTERRUPTED : STEPS_AT_FIRST;
}

void budget_start_command(void)
{
    steps_left = was_interrupted ? STEPS_AT_FIRST : STEPS_OF_COMMAND;
}

/* Into memory of just that size, so that AddressSanitizer sees a byte too many. */
static char *read_range(range_reader *read, void *subject, uint64_t offset, size_t size,
                        int background)
{
    struct error error = {0};
    char *out = malloc(size);
    REQUIRE(out);
    memset(out, background, size);
    budget_start_operation();
    if (read(subject, offset, out, size, &error))
        return out;
    require_explained(&error);
    free(out);
    return NULL;
}

/* The backgrounds differ, so that a byte which neither read wrote shows too. */
static bool read_twice(range_reader *read, void *subject, uint64_t offset, size_t size)
{
    AUTO(free_pointer) char *whole = read_range(read, subject, offset, size, 0x55);
    if (!whole)
        return false;
    uint32_t choice = crc32c(0, whole, size);
    size_t start = (choice & 0xFFFF) % size;
    size_t part_size = 1 + (choice >> 16) % (size - start);
    AUTO(free_pointer) char *part = read_range(read, subject, offset + start, part_size, 0xAA);
    REQUIRE(!part || memcmp(part, whole + start, part_size) == 0);
    return part;
}

bool require_consistent_reads(range_reader *read, void *subject, uint64_t size)
{
    if (size <= LONGEST_READ)
        return !size || read_twice(read, subject, 0, size);
    size_t sample = LONGEST_READ / 8;
    return read_twice(read, subject, 0, sample) &&
           read_twice(read, subject, size - sample, sample) &&
           read_twice(read, subject, size / 2, sample);
}
