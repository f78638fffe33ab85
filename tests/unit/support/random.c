#include "random.h"

#include <inttypes.h>
#include <stdio.h>

static uint64_t position;

int random_start(void **state)
{
    const char *given = getenv("SMFS_SEED");
    position = given ? strtoull(given, NULL, 10) : 1;
    printf("# SMFS_SEED=%" PRIu64 "\n", position);
    return fflush(stdout); /* the test may crash */
}

/* SplitMix64. */
uint64_t random_bits(void)
{
    uint64_t bits = position += 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return bits ^ bits >> 31;
}

uint64_t random_below(uint64_t limit)
{
    return (uint64_t)((unsigned __int128)random_bits() * limit >> 64);
}

void random_fill(void *out, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)out)[i] = (uint8_t)random_bits();
}

void random_shuffle(void *items, size_t count, size_t item_size)
{
    for (; count > 1; count--) {
        uint8_t *last = (uint8_t *)items + (count - 1) * item_size;
        uint8_t *other = (uint8_t *)items + random_below(count) * item_size;
        for (size_t i = 0; i < item_size; i++) {
            uint8_t byte = last[i];
            last[i] = other[i];
            other[i] = byte;
        }
    }
}

uint64_t random_length(uint64_t most)
{
    uint64_t ceiling = most >> random_below(64 - (uint64_t)__builtin_clzll(most));
    return 1 + random_below(ceiling);
}
