/* One call of a layer, and the means to work out its shapes. Whatever is missing, out of range or
 * contradictory marks the call as uncertain and yields a harmless value, so a rule need not check
 * each step. */
#pragma once

#include "formats/keras/config.h"

#define MOST_AXES 8
#define MOST_CALL_OUTPUTS 16
#define ANY_SIZE (-1)

/* A shape, held by value. Each size is positive or ANY_SIZE. */
struct dims {
    int rank; /* 0 if the shape is unknown */
    int64_t sizes[MOST_AXES];
};

struct layer_call {
    const struct keras_layer *layer;
    const struct dims *inputs; /* the tensors of its first argument */
    size_t input_count;
    struct dims value; /* the further arguments of an attention layer */
    struct dims key;
    json_t *keywords;      /* or NULL */
    size_t argument_count; /* of those that are passed by position */

    struct dims outputs[MOST_CALL_OUTPUTS];
    size_t output_count;
    bool is_uncertain;
};

/* Unknown for anything but a list of sizes and nulls. */
struct dims dims_of_json(json_t *value);

bool dims_equal(const struct dims *a, const struct dims *b);

/* Marks the call as uncertain unless the condition holds. Returns whether it is still certain. */
bool require(struct layer_call *call, bool condition);

/* By its name in Keras 2, or else by what Keras 1 or 3 calls it. NULL if it is absent or null. */
json_t *setting(const struct keras_layer *layer, const char *name);

/* An integer of at least `least` that fits 32 bits. */
int64_t read_number(struct layer_call *call, json_t *value, int64_t least);

/* A setting that is a positive integer. */
int64_t read_size(struct layer_call *call, const char *name);

/* False for NULL. */
bool read_flag(struct layer_call *call, json_t *value);

/* An axis other than that of the batch. A negative one counts from the end. */
int read_axis(struct layer_call *call, json_t *value, int rank);

/* The items of a list or tuple. Any other value counts as a list of one. */
size_t item_count(json_t *value);
json_t *item_at(json_t *value, size_t index);

void add_axis(struct layer_call *call, struct dims *dims, int64_t size);
void add_output(struct layer_call *call, struct dims dims);

/* `size` plus `change`, which may be negative and is no size. */
int64_t size_plus(struct layer_call *call, int64_t size, int64_t change);

int64_t size_sum(struct layer_call *call, int64_t a, int64_t b);
int64_t size_product(struct layer_call *call, int64_t a, int64_t b);

/* The size of two axes that must be equal. */
int64_t size_matched(struct layer_call *call, int64_t a, int64_t b);

/* The size of two axes that must be equal unless one is 1. */
int64_t size_broadcast(struct layer_call *call, int64_t a, int64_t b);
