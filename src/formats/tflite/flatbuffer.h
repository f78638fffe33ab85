/* Reads a FlatBuffer in place. Whatever is absent, or does not lie within the buffer, reads as
 * empty or zero, and the second is counted. So a parser takes all the steps for one item, and then
 * asks whether the count has grown. One thread at a time may use it. */
#pragma once

#include "io/source.h"

#define FLATBUFFER_PAGES 16

struct flatbuffer {
    struct region region;
    struct error *error;
    bool failed;           /* reading did, or a limit was passed; all is empty from then on */
    uint64_t damage;       /* how many steps have led nowhere */
    uint64_t first_damage; /* where in the source the first did */
    uint64_t claimed_size; /* the furthest that anything was said to reach */
    uint64_t reached;      /* the same, of what is there */
    uint64_t bytes_read;
    size_t last_page;
    size_t pages_loaded; /* the oldest makes way */
    /* A table, its vtable and its vectors lie apart, so one moving window would not do. */
    struct page {
        uint64_t start;
        size_t size;
        char bytes[4 * KIB];
    } pages[FLATBUFFER_PAGES];
};

/* Free it with free. */
struct flatbuffer *flatbuffer_new(struct region region, struct error *error);

/* Whether those bytes are there. If not, they count as damage. */
bool flatbuffer_holds(struct flatbuffer *buffer, uint64_t offset, uint64_t size);

/* Takes the outcome of a call that used the buffer's error, and returns whether all is still well.
 */
static inline bool flatbuffer_require(struct flatbuffer *buffer, bool succeeded)
{
    buffer->failed |= !succeeded;
    return !buffer->failed;
}

struct flat_table {
    struct flatbuffer *buffer;
    uint64_t at; /* 0 if it is absent */
    uint64_t vtable;
    unsigned field_count;
};

struct flat_vector {
    struct flatbuffer *buffer;
    uint64_t at; /* of its first item */
    size_t count;
};

struct flat_table flat_root(struct flatbuffer *buffer);

bool flat_has(struct flat_table table, unsigned field);

/* The bits of a number of that many bytes. */
uint64_t flat_number(struct flat_table table, unsigned field, size_t size);

static inline int32_t flat_int(struct flat_table table, unsigned field)
{
    return (int32_t)flat_number(table, field, sizeof(int32_t));
}

struct flat_table flat_child(struct flat_table table, unsigned field);

/* Its items all lie within the buffer. An item that is a table takes four bytes. */
struct flat_vector flat_vector(struct flat_table table, unsigned field, size_t item_size);

static inline struct flat_vector flat_tables(struct flat_table table, unsigned field)
{
    return flat_vector(table, field, sizeof(uint32_t));
}

/* Where in the source a vector of bytes is said to lie. It may reach past the end. */
struct region flat_bytes(struct flat_table table, unsigned field);

/* A copy in the arena of a string, or of its first `most` bytes. */
struct span flat_string(struct flat_table table, unsigned field, size_t most, struct arena *arena);

/* An index that is out of range counts as damage. */
struct flat_table flat_table_at(struct flat_vector tables, size_t index);
uint64_t flat_number_at(struct flat_vector numbers, size_t index, size_t size);
float flat_float_at(struct flat_vector floats, size_t index);

static inline int32_t flat_int_at(struct flat_vector integers, size_t index)
{
    return (int32_t)flat_number_at(integers, index, sizeof(int32_t));
}

/* Counts as damage: for a vector whose content is wrong. */
void flat_reject(struct flat_vector vector);
