#include "formats/tensorflow/types.h"

#include "base/limits.h"
#include "formats/tensorflow/fields.h"

#define REFERENCE_OFFSET 100

/* By their numbers in the DataType enum. */
static const struct {
    enum dtype_id dtype;
    uint8_t value_field;
} types[] = {
    [1] = {DTYPE_FLOAT32, TENSOR_FLOATS},
    [2] = {DTYPE_FLOAT64, TENSOR_DOUBLES},
    [3] = {DTYPE_INT32, TENSOR_INTS},
    [4] = {DTYPE_UINT8, TENSOR_INTS},
    [5] = {DTYPE_INT16, TENSOR_INTS},
    [6] = {DTYPE_INT8, TENSOR_INTS},
    [7] = {DTYPE_STRING, TENSOR_STRINGS},
    [8] = {DTYPE_COMPLEX64, TENSOR_COMPLEX64},
    [9] = {DTYPE_INT64, TENSOR_INT64S},
    [10] = {DTYPE_BOOL, TENSOR_BOOLS},
    [11] = {DTYPE_QINT8, TENSOR_INTS},
    [12] = {DTYPE_QUINT8, TENSOR_INTS},
    [13] = {DTYPE_QINT32, TENSOR_INTS},
    [14] = {DTYPE_BFLOAT16, TENSOR_HALVES},
    [15] = {DTYPE_QINT16, TENSOR_INTS},
    [16] = {DTYPE_QUINT16, TENSOR_INTS},
    [17] = {DTYPE_UINT16, TENSOR_INTS},
    [18] = {DTYPE_COMPLEX128, TENSOR_COMPLEX128},
    [19] = {DTYPE_FLOAT16, TENSOR_HALVES},
    [20] = {DTYPE_RESOURCE, TENSOR_RESOURCES},
    [21] = {DTYPE_VARIANT, TENSOR_VARIANTS},
    [22] = {DTYPE_UINT32, TENSOR_UINT32S},
    [23] = {DTYPE_UINT64, TENSOR_UINT64S},
    [24] = {DTYPE_FLOAT8_E5M2, TENSOR_FLOAT8S},
    [25] = {DTYPE_FLOAT8_E4M3FN, TENSOR_FLOAT8S},
    [26] = {DTYPE_FLOAT8_E4M3FNUZ, TENSOR_FLOAT8S},
    [27] = {DTYPE_FLOAT8_E4M3B11FNUZ, TENSOR_FLOAT8S},
    [28] = {DTYPE_FLOAT8_E5M2FNUZ, TENSOR_FLOAT8S},
    [29] = {DTYPE_INT4, TENSOR_INTS},
    [30] = {DTYPE_UINT4, TENSOR_INTS},
    [31] = {DTYPE_INT2, TENSOR_INTS},
    [32] = {DTYPE_UINT2, TENSOR_INTS},
    [33] = {DTYPE_FLOAT4_E2M1FN, TENSOR_FLOAT8S},
    [34] = {DTYPE_FLOAT8_E8M0FNU, TENSOR_FLOAT8S},
};

uint32_t dtype_from_tf(uint64_t number)
{
    uint32_t base = (uint32_t)number;
    if (base > REFERENCE_OFFSET && base < 2 * REFERENCE_OFFSET)
        base -= REFERENCE_OFFSET;
    return base < COUNT_OF(types) ? types[base].dtype : dtype_numbered(base);
}

uint32_t dtype_to_tf(uint32_t dtype)
{
    for (uint32_t number = 0; number < COUNT_OF(types); number++)
        if (types[number].dtype == dtype)
            return number;
    return dtype >= DTYPE_NUMBERED ? dtype - DTYPE_NUMBERED : 0;
}

uint32_t tf_value_field(const struct dtype *dtype)
{
    for (size_t number = 0; number < COUNT_OF(types); number++)
        if (dtype_of(types[number].dtype) == dtype)
            return types[number].value_field;
    return 0;
}

bool shape_from_message(struct shape *shape, const Tf__Shape *message, const char *path,
                        struct arena *arena, struct error *error)
{
    int64_t dims[LIMIT_RANK];
    *shape = SHAPE_UNKNOWN;
    if (!message || message->unknown_rank)
        return true;
    for (size_t axis = 0; axis < MIN(message->n_dim, LIMIT_RANK); axis++)
        dims[axis] = message->dim[axis]->size;
    return shape_keep(shape, dims, message->n_dim, path, arena, error);
}

bool shape_from_wire(struct shape *shape, struct wire message, struct arena *arena)
{
    struct reader *reader = message.reader;
    int64_t dims[LIMIT_RANK + 1];
    size_t rank = 0;
    bool is_unknown = false;
    for (struct field field; rank <= LIMIT_RANK && wire_next(&message, &field);) {
        if (field.tag == BYTES_TAG(SHAPE_DIM))
            dims[rank++] = (int64_t)wire_find_varint(field.body, DIM_SIZE);
        else if (field.tag == VARINT_TAG(SHAPE_UNKNOWN_RANK))
            is_unknown = field.value;
    }
    for (struct wire dim; rank > LIMIT_RANK && wire_next_body(&message, SHAPE_DIM, &dim);)
        rank++; /* for the message */
    *shape = SHAPE_UNKNOWN;
    return !reader->failed &&
           (is_unknown || reader_require(reader, shape_keep(shape, dims, rank, reader->source->path,
                                                            arena, reader->error)));
}
