#include "formats/keras/shapes/call.h"

/* Leaves room to add a few such sizes, or products of two settings. */
#define MOST_SIZE ((int64_t)1 << 60)

static const struct {
    const char *name;
    const char *const *others;
} aliases[] = {
    {.name = "alpha", .others = WORDS("negative_slope")},
    {.name = "axes", .others = WORDS("dot_axes")},
    {.name = "axis", .others = WORDS("concat_axis")},
    {.name = "batch_input_shape", .others = WORDS("batch_shape")},
    {.name = "data_format", .others = WORDS("dim_ordering")},
    {.name = "dilation_rate", .others = WORDS("atrous_rate")},
    {.name = "filters", .others = WORDS("nb_filter")},
    {.name = "kernel_size", .others = WORDS("filter_length")},
    {.name = "padding", .others = WORDS("border_mode")},
    {.name = "pool_size", .others = WORDS("pool_length")},
    {.name = "rate", .others = WORDS("p")},
    {.name = "size", .others = WORDS("length")},
    {.name = "stddev", .others = WORDS("sigma")},
    {.name = "strides", .others = WORDS("subsample", "subsample_length", "stride")},
    {.name = "units", .others = WORDS("output_dim")},
};

struct dims dims_of_json(json_t *value)
{
    json_t *sizes = keras_items(value);
    struct dims dims = {0};
    if (json_array_size(sizes) > MOST_AXES)
        return dims;
    for (size_t axis = 0; axis < json_array_size(sizes); axis++) {
        json_t *size = json_array_get(sizes, axis);
        int64_t number = json_integer_value(size);
        if (!json_is_null(size) && (number < 1 || number > MOST_SIZE))
            return (struct dims){0};
        dims.sizes[dims.rank++] = json_is_null(size) ? ANY_SIZE : number;
    }
    return dims;
}

bool dims_equal(const struct dims *a, const struct dims *b)
{
    return a->rank == b->rank &&
           memcmp(a->sizes, b->sizes, (size_t)a->rank * sizeof *a->sizes) == 0;
}

bool require(struct layer_call *call, bool condition)
{
    call->is_uncertain |= !condition;
    return !call->is_uncertain;
}

json_t *setting(const struct keras_layer *layer, const char *name)
{
    json_t *value = json_object_get(layer->settings, name);
    for (size_t i = 0; !value && i < COUNT_OF(aliases); i++) {
        if (strcmp(aliases[i].name, name) != 0)
            continue;
        for (const char *const *other = aliases[i].others; !value && *other; other++)
            value = json_object_get(layer->settings, *other);
    }
    return json_is_null(value) ? NULL : value;
}

int64_t read_number(struct layer_call *call, json_t *value, int64_t least)
{
    int64_t number = json_integer_value(value);
    bool is_valid = json_is_integer(value) && number >= least && number <= INT32_MAX;
    return require(call, is_valid) ? number : 1;
}

int64_t read_size(struct layer_call *call, const char *name)
{
    return read_number(call, setting(call->layer, name), 1);
}

bool read_flag(struct layer_call *call, json_t *value)
{
    require(call, !value || json_is_boolean(value));
    return json_is_true(value);
}

int read_axis(struct layer_call *call, json_t *value, int rank)
{
    int64_t axis = read_number(call, value, -rank);
    if (axis < 0)
        axis += rank;
    return require(call, axis > 0 && axis < rank) ? (int)axis : 0;
}

size_t item_count(json_t *value)
{
    json_t *items = keras_items(value);
    return json_is_array(items) ? json_array_size(items) : 1;
}

json_t *item_at(json_t *value, size_t index)
{
    json_t *items = keras_items(value);
    return json_is_array(items) ? json_array_get(items, index) : value;
}

void add_axis(struct layer_call *call, struct dims *dims, int64_t size)
{
    if (require(call, dims->rank < MOST_AXES))
        dims->sizes[dims->rank++] = size;
}

void add_output(struct layer_call *call, struct dims dims)
{
    if (require(call, call->output_count < MOST_CALL_OUTPUTS))
        call->outputs[call->output_count++] = dims;
}

int64_t size_plus(struct layer_call *call, int64_t size, int64_t change)
{
    if (size == ANY_SIZE)
        return ANY_SIZE;
    int64_t sum = size + change;
    return require(call, sum > 0 && sum <= MOST_SIZE) ? sum : 1;
}

int64_t size_sum(struct layer_call *call, int64_t a, int64_t b)
{
    return b == ANY_SIZE ? ANY_SIZE : size_plus(call, a, b);
}

int64_t size_product(struct layer_call *call, int64_t a, int64_t b)
{
    if (a == ANY_SIZE || b == ANY_SIZE)
        return ANY_SIZE;
    return require(call, a <= MOST_SIZE / b) ? a * b : 1;
}

int64_t size_matched(struct layer_call *call, int64_t a, int64_t b)
{
    require(call, a == b || a == ANY_SIZE || b == ANY_SIZE);
    return MAX(a, b);
}

int64_t size_broadcast(struct layer_call *call, int64_t a, int64_t b)
{
    if (a == 1)
        return b;
    return b == 1 ? a : size_matched(call, a, b);
}
