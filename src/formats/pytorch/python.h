/* Python values as inert data. A call is recorded with its arguments, and never made. */
#pragma once

#include "base/arena.h"

enum py_kind {
    PY_NONE,
    PY_BOOL,
    PY_INTEGER,
    PY_REAL,
    PY_LITERAL, /* `string` is how it was written: a huge integer, or a value of protocol 0 */
    PY_TEXT,    /* also Python 2's str, which may hold any bytes */
    PY_BYTES,
    PY_LATIN1, /* bytes as protocol 2 has them: each is one character of UTF-8 */
    PY_LIST,   /* also a tuple or a set */
    PY_DICT,   /* the items are keys and values in turn */
    PY_GLOBAL, /* `string` is "module.name" */
    PY_OBJECT,
    PY_PERSISTENT, /* a reference to something outside the pickle */
};

/* Values may be shared, and may contain themselves. */
struct py_value {
    enum py_kind kind;
    bool is_open;   /* for a walk: it is inside this value */
    bool is_closed; /* for a walk: there is no need to enter this value again */
    union {
        int64_t integer;
        double real;
        struct {
            const char *data; /* NULL if it is long, and was left in the file */
            uint64_t size;
            uint64_t offset;
        } string;
        struct {
            struct py_value **items;
            size_t count;
            size_t capacity;
        };
        struct py_object *object;
        struct py_value *id;
    };
};

/* What a call would have returned. Any member but `callable` may be NULL. */
struct py_object {
    struct py_value *callable;
    struct py_value *arguments;
    struct py_value *state;    /* usually a dict of its attributes */
    struct py_value *contents; /* the list or dict of a class that derives from one */
};

/* Copies what it needs of an object, and keeps no pointer into it. If it sets `*number`, which
 * starts at -1, that integer takes the object's place. */
struct record_taker {
    bool (*take)(void *context, const struct py_value *object, int64_t *number,
                 struct error *error);
    void *context;
};

/* All that follows takes NULL, or a value of another kind, and then gives NULL, 0 or nothing. */

static inline bool py_is(const struct py_value *value, enum py_kind kind)
{
    return value && value->kind == kind;
}

size_t py_length(const struct py_value *list);
struct py_value *py_item(const struct py_value *list, size_t index);
struct py_value *py_lookup(const struct py_value *dict, const char *key);
struct span py_text(const struct py_value *text);
struct span py_global(const struct py_value *global);

/* An integer that is not negative. */
bool py_size(const struct py_value *integer, uint64_t *size);

/* A list of at most LIMIT_RANK of those. */
bool py_sizes(const struct py_value *list, int64_t *sizes, int *count);

/* The name of an object's class, or of the function that would have made it. */
struct span py_class(const struct py_value *object);
struct py_value *py_argument(const struct py_value *object, size_t index);
struct py_value *py_state(const struct py_value *object);

/* A dict or list itself, or the one that an object derives from. */
struct py_value *py_contents(struct py_value *value);

/* Appends a dict's key as Python's str would, or else its position among the keys. */
void py_print_key(struct buffer *out, const struct py_value *key, size_t position);

struct py_value *py_new(struct py_value content, struct arena *arena, struct error *error);
struct py_value *py_new_object(struct py_value *callable, struct py_value *arguments,
                               struct arena *arena, struct error *error);

bool py_append(struct py_value *container, struct py_value *const *items, size_t count,
               struct arena *arena, struct error *error);

/* Turns a new object into plain data, if that is all that its call would make. */
bool py_simplify(struct py_value *object, struct arena *arena, struct error *error);
