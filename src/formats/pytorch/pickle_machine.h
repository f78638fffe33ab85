/* The input and the stack of the machine that a pickle is a program for. A function that returns
 * false or NULL has set the reader's error. */
#pragma once

#include "formats/pytorch/fetched_slots.h"
#include "formats/pytorch/python.h"
#include "io/reader.h"

struct machine {
    struct reader reader;
    struct arena *arena;       /* for values */
    struct buffer *imports;    /* of spans */
    struct buffer *references; /* of pointers to values */
    uint64_t opcode_offset;
    uint64_t offset;
    struct buffer stack; /* of pointers to values */
    struct buffer marks; /* of heights of the stack */
    struct buffer memo;  /* of pointers to values, or NULL */
    uint64_t slot_count; /* of the memo, as the pickle numbers them */
    struct py_value *small_integers[UINT8_MAX + 1];

    /* Only for pickle_load_records. */
    struct record_taker taker;
    struct fetched_slots fetched;
    /* The latest instance, as long as nothing older can point at it or at what was made since. */
    const struct py_value *disposable;
    struct arena before_disposable;
};

/* Says that something older may come to point at a value that has just been made. */
static inline void machine_keep_values(struct machine *machine)
{
    machine->disposable = NULL;
}

void machine_free(struct machine *machine);

/* Returns false. */
bool machine_damaged(struct machine *machine, const char *what);

/* Whether it stays within the limit on memory if it takes that many more bytes. */
bool machine_has_room(struct machine *machine, uint64_t extra);

bool machine_skip(struct machine *machine, uint64_t size);

/* The next bytes, valid until the next call. The caller bounds the size. */
const char *machine_take(struct machine *machine, size_t size);

/* Appends the next line, without its end. */
bool machine_take_line(struct machine *machine, struct buffer *line);

/* These make a value. */
struct py_value *machine_value(struct machine *machine, struct py_value content);
struct py_value *machine_string(struct machine *machine, enum py_kind kind, struct span text);
struct py_value *machine_global(struct machine *machine, struct span module, struct span name);

/* These pass on a failure that gave them NULL. */
bool machine_push(struct machine *machine, struct py_value *value);
bool machine_push_call(struct machine *machine, struct py_value *callable,
                       struct py_value *arguments);

/* The values stay where they are until the next push. */
struct popped {
    struct py_value **items;
    size_t count;
};

#define TO_MARK UINT8_MAX /* as a count: all that lies above the last mark, and the mark */

bool machine_pop(struct machine *machine, uint64_t count, struct popped *popped);
struct py_value *machine_top(struct machine *machine);
bool machine_mark(struct machine *machine);
bool machine_is_at_mark(const struct machine *machine);

/* Adds them to a list or dict, which it returns. It passes on NULL. */
struct py_value *machine_fill(struct machine *machine, struct py_value *container,
                              struct popped popped);
