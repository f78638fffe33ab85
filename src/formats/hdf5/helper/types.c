#include "formats/hdf5/helper/types.h"

#include "base/limits.h"

bool strings_load(struct strings *strings, hid_t owner, hid_t type, size_t count)
{
    bool varies = H5Tis_variable_str(type) > 0;
    size_t size = varies ? sizeof(char *) : H5Tget_size(type);
    *strings = (struct strings){.width = varies ? 0 : size, .padding = H5Tget_strpad(type)};
    if (!size || count > LIMIT_HDF5_LISTING_BYTES / size || !(strings->bytes = calloc(count, size)))
        return false;
    herr_t status = H5Iget_type(owner) == H5I_ATTR
                        ? H5Aread(owner, type, strings->bytes)
                        : H5Dread(owner, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, strings->bytes);
    strings->count = status < 0 ? 0 : count;
    return status >= 0;
}

static char *pointer_at(const struct strings *strings, size_t index)
{
    return ((char **)(void *)strings->bytes)[index];
}

void strings_free(struct strings *strings)
{
    for (size_t i = 0; !strings->width && i < strings->count; i++)
        H5free_memory(pointer_at(strings, i));
    free(strings->bytes);
}

struct span string_at(const struct strings *strings, size_t index)
{
    if (!strings->width)
        return pointer_at(strings, index) ? span_of(pointer_at(strings, index)) : SPAN("");
    struct span text = {strings->bytes + index * strings->width, strings->width};
    if (strings->padding == H5T_STR_NULLTERM)
        return span_before(text, '\0');
    while (strings->padding == H5T_STR_SPACEPAD && span_ends_with(text, " "))
        text.size--;
    while (text.size && !text.data[text.size - 1])
        text.size--;
    return text;
}

static bool fills_its_bytes(hid_t type)
{
    return H5Tget_precision(type) == 8 * H5Tget_size(type) && H5Tget_offset(type) == 0 &&
           H5Tget_order(type) != H5T_ORDER_VAX;
}

static enum dtype_id integer_dtype(hid_t type)
{
    static const enum dtype_id by_size[][2] = {
        {DTYPE_UINT8, DTYPE_INT8},
        {DTYPE_UINT16, DTYPE_INT16},
        {DTYPE_UINT32, DTYPE_INT32},
        {DTYPE_UINT64, DTYPE_INT64},
    };
    for (size_t i = 0; i < COUNT_OF(by_size); i++)
        if (H5Tget_size(type) == (size_t)1 << i && fills_its_bytes(type))
            return by_size[i][H5Tget_sign(type) == H5T_SGN_2];
    return DTYPE_OBJECT;
}

static enum dtype_id float_dtype(hid_t type)
{
    static const struct {
        enum dtype_id dtype;
        size_t exponent, mantissa;
    } floats[] = {
        {DTYPE_FLOAT32, 8, 23},
        {DTYPE_FLOAT64, 11, 52},
        {DTYPE_FLOAT16, 5, 10},
        {DTYPE_BFLOAT16, 8, 7},
    };
    size_t sign_at, exponent_at, exponent, mantissa_at, mantissa;
    if (H5Tget_fields(type, &sign_at, &exponent_at, &exponent, &mantissa_at, &mantissa) < 0 ||
        !fills_its_bytes(type) || H5Tget_norm(type) != H5T_NORM_IMPLIED || mantissa_at != 0 ||
        exponent_at != mantissa || sign_at != exponent + mantissa ||
        sign_at + 1 != 8 * H5Tget_size(type))
        return DTYPE_OBJECT;
    for (size_t i = 0; i < COUNT_OF(floats); i++)
        if (exponent == floats[i].exponent && mantissa == floats[i].mantissa &&
            H5Tget_ebias(type) == ((size_t)1 << (exponent - 1)) - 1)
            return floats[i].dtype;
    return DTYPE_OBJECT;
}

/* h5py's booleans are an enum of FALSE and TRUE. Any other enum is its integers. */
static enum dtype_id enum_dtype(hid_t type)
{
    char values[2] = {1, 0};
    if (H5Tget_size(type) == 1 && H5Tget_nmembers(type) == 2 &&
        H5Tenum_valueof(type, "FALSE", &values[0]) >= 0 &&
        H5Tenum_valueof(type, "TRUE", &values[1]) >= 0 && values[0] == 0 && values[1] == 1)
        return DTYPE_BOOL;
    return integer_dtype(type);
}

/* h5py's complex numbers are a record of r and i. */
static enum dtype_id compound_dtype(hid_t type)
{
    if (H5Tget_nmembers(type) != 2 || H5Tget_member_index(type, "r") != 0 ||
        H5Tget_member_index(type, "i") != 1)
        return DTYPE_OBJECT;
    hid_t real = H5Tget_member_type(type, 0);
    hid_t imaginary = H5Tget_member_type(type, 1);
    size_t size = H5Tget_size(real);
    bool is_pair = H5Tequal(real, imaginary) > 0 && H5Tget_size(type) == 2 * size &&
                   H5Tget_member_offset(type, 1) == size;
    enum dtype_id part = is_pair ? float_dtype(real) : DTYPE_OBJECT;
    H5Tclose(real);
    H5Tclose(imaginary);
    return part == DTYPE_FLOAT32   ? DTYPE_COMPLEX64
           : part == DTYPE_FLOAT64 ? DTYPE_COMPLEX128
                                   : DTYPE_OBJECT;
}

/* Keras stores bfloat16 as two opaque bytes, and says so in an attribute. */
static enum dtype_id opaque_dtype(hid_t dataset, hid_t type)
{
    hid_t attribute = H5Aopen(dataset, "dtype", H5P_DEFAULT);
    hid_t text_type = H5Aget_type(attribute);
    hid_t space = H5Aget_space(attribute);
    AUTO(strings_free) struct strings text = {0};
    bool is_bfloat16 = H5Tget_size(type) == 2 && H5Tget_class(text_type) == H5T_STRING &&
                       H5Sget_simple_extent_npoints(space) == 1 &&
                       strings_load(&text, attribute, text_type, 1) &&
                       span_is(string_at(&text, 0), "bfloat16");
    H5Sclose(space);
    H5Tclose(text_type);
    H5Aclose(attribute);
    return is_bfloat16 ? DTYPE_BFLOAT16 : DTYPE_OBJECT;
}

enum dtype_id dtype_of_dataset(hid_t dataset, hid_t type, bool *is_big_endian)
{
    *is_big_endian = H5Tget_order(type) == H5T_ORDER_BE;
    switch (H5Tget_class(type)) {
    case H5T_INTEGER:
        return integer_dtype(type);
    case H5T_FLOAT:
        return float_dtype(type);
    case H5T_ENUM:
        return enum_dtype(type);
    case H5T_COMPOUND:
        return compound_dtype(type);
    case H5T_OPAQUE:
        return opaque_dtype(dataset, type);
    case H5T_STRING:
        return DTYPE_STRING;
    default:
        return DTYPE_OBJECT;
    }
}
