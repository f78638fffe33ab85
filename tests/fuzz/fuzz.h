/* What every fuzz target shares. */
#pragma once

#include "io/source.h"

#include <stdio.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Unlike assert, it stays in every build. */
#define REQUIRE(condition)                                                                         \
    ((condition)                                                                                   \
         ? (void)0                                                                                 \
         : (fprintf(stderr, "%s:%d: not true: %s\n", __FILE__, __LINE__, #condition), abort()))

static inline struct span span_of_input(const uint8_t *data, size_t size)
{
    return size ? (struct span){(const char *)data, size} : SPAN("");
}

/* Bytes that a reader takes through its window, as it does a file's. */
struct windowed_source {
    struct source source;
    const char *bytes;
};
struct windowed_source windowed_source(struct span bytes);

/* A failure must have a code, and a message of one line that is safe on a terminal. */
void require_explained(const struct error *error);

/* An input starts with a budget of steps, and each operation gets a share. One that outruns it is
 * interrupted, since a few bytes may declare a terabyte. Steps, unlike seconds, replay the same. */
void budget_start_input(void);
void budget_start_operation(void);

/* A larger share, for what passes over a whole model. */
void budget_start_command(void);

/* Reads the start, the end and the middle of something of any size, and then parts of each again,
 * which must give the same bytes. Returns whether every read succeeded. */
typedef bool range_reader(void *subject, uint64_t offset, void *out, size_t size,
                          struct error *error);
bool require_consistent_reads(range_reader *read, void *subject, uint64_t size);

/* The most that one read asks for. */
#define LONGEST_READ (8 * KIB)
