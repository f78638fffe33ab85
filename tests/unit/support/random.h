/* One random sequence, the same in every run unless SMFS_SEED chooses another. */
#pragma once

#include "base/util.h"

/* A cmocka setup function: starts the sequence, and prints its seed. */
int random_start(void **state);
#define SEEDED_TEST(test) cmocka_unit_test_setup(test, random_start)

uint64_t random_bits(void);
uint64_t random_below(uint64_t limit);
void random_fill(void *out, size_t size);
void random_shuffle(void *items, size_t count, size_t item_size);

/* From 1 to `most`, with small and large magnitudes equally likely. */
uint64_t random_length(uint64_t most);

#define RANDOM_ITEM(array) ((array)[random_below(COUNT_OF(array))])
