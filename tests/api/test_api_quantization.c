/* A caller that follows smfs.h gets from a tensor's bytes the numbers of dequantized/, which other
 * tests hold against each framework. */
#include "support.h"

#include <math.h>

#define MOST_ELEMENTS 4096
#define PATH_SIZE 256

/* Of the types that the models below have. Their float8 codes are positive and normal. */
static double element_at(const char *dtype, const void *bytes, uint64_t index)
{
    uint8_t byte = ((const uint8_t *)bytes)[index];
    if (strcmp(dtype, "float8_e4m3fn") == 0)
        return ldexp(8 + byte % 8, byte / 8 - 10);
    if (strcmp(dtype, "int4") == 0)
        return (byte & 7) - (byte & 8);
    if (strstr(dtype, "int64"))
        return (double)((const int64_t *)bytes)[index];
    if (strstr(dtype, "int32"))
        return ((const int32_t *)bytes)[index];
    if (strstr(dtype, "uint16"))
        return ((const uint16_t *)bytes)[index];
    return strstr(dtype, "uint") ? byte : (int8_t)byte;
}

static uint64_t tile_of(const struct smfs_tensor *tensor, const int64_t *tile, uint64_t element)
{
    int64_t rest = (int64_t)element;
    int64_t number = 0;
    int64_t stride = 1;
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        number += rest % tensor->dims[axis] / tile[axis] * stride;
        stride *= (tensor->dims[axis] + tile[axis] - 1) / tile[axis];
        rest /= tensor->dims[axis];
    }
    return (uint64_t)number;
}

static void read_dequantized(struct smfs_model *model, const char *path, float *out, size_t count)
{
    char name[PATH_SIZE];
    snprintf(name, sizeof name, "dequantized/%s.npy", path);
    struct smfs_file *file = smfs_file_open(model, name, NULL);
    assert_non_null(file);
    size_t size = count * sizeof *out;
    assert_int_equal(smfs_file_read(file, out, size, smfs_file_size(file) - size, NULL), size);
    smfs_file_close(file);
}

struct tally {
    struct smfs_model *model;
    int scaled;
};

static int dequantize_by_hand(const struct smfs_tensor *tensor, void *context)
{
    static int64_t bytes[MOST_ELEMENTS];
    static double scales[MOST_ELEMENTS], zero_points[MOST_ELEMENTS], numbers[MOST_ELEMENTS];
    static float expected[MOST_ELEMENTS];
    struct tally *tally = context;
    struct smfs_model *model = tally->model;
    const char *path = tensor->path;
    const struct smfs_quantization *how = smfs_tensor_quantization(model, path, NULL);
    assert_non_null(how);
    if (how->kind != SMFS_SCALED)
        return 0;
    tally->scaled++;

    assert_int_equal(smfs_read_numbers(model, path, numbers, MOST_ELEMENTS, 0, NULL),
                     tensor->elements);
    assert_int_equal(smfs_read_tensor(model, path, bytes, sizeof bytes, 0, NULL),
                     smfs_tensor_size(model, path, NULL));
    assert_int_equal(smfs_read_scales(model, path, scales, zero_points, MOST_ELEMENTS, 0, NULL),
                     how->tiles);
    assert_int_equal(tile_of(tensor, how->tile, tensor->elements - 1), how->tiles - 1);
    read_dequantized(model, path, expected, tensor->elements);
    for (uint64_t i = 0; i < tensor->elements; i++) {
        uint64_t tile = tile_of(tensor, how->tile, i);
        double steps = element_at(tensor->dtype, bytes, i) - zero_points[tile];
        double number = steps * scales[tile] + how->offset;
        if (how->is_rounded)
            number = floor(number + 0.5);
        if (number != numbers[i] || (float)number != expected[i])
            fail_msg("%s[%d] is %g, %g and %g", path, (int)i, number, numbers[i], expected[i]);
    }
    return 0;
}

static int count_and_check_scaled(struct smfs_model *model)
{
    struct tally tally = {.model = model};
    assert_int_equal(smfs_each_tensor(model, dequantize_by_hand, &tally, NULL), 0);
    return tally.scaled;
}

static void scales_explain_the_bytes_in_every_format(void **state)
{
    const char *paths[] = {"onnx/blocks.onnx",    "onnx/qdq.onnx",        "tflite/int8.tflite",
                           "tflite/int16.tflite", "pytorch/quantized.pt", "tfjs/manifest"};
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        struct smfs_model *model = open_model(paths[i], NULL, 0);
        assert_true(count_and_check_scaled(model) > 0);
        smfs_close(model);
    }
}

/* A safetensors file with that header. Every byte of its data is 64 to 70, and so is sound as a
 * float8 and as a part of a float32. */
static struct smfs_model *open_safetensors(const char *header, size_t data_size)
{
    char path[] = "/tmp/smfs-api-XXXXXX";
    FILE *file = fdopen(mkstemp(path), "wb");
    assert_non_null(file);
    uint64_t header_size = strlen(header);
    fwrite(&header_size, sizeof header_size, 1, file);
    fputs(header, file);
    for (size_t i = 0; i < data_size; i++)
        putc(64 + (int)(i % 7), file);
    assert_int_equal(fclose(file), 0);
    struct smfs_model *model = open_model(path, NULL, 0);
    unlink(path);
    return model;
}

static void float8_has_a_scale_for_each_tile(void **state)
{
    struct smfs_model *model = open_safetensors(
        "{\"fc.weight\":{\"dtype\":\"F8_E4M3\",\"shape\":[8,16],\"data_offsets\":[16,144]},"
        "\"fc.weight_scale_inv\":{\"dtype\":\"F32\",\"shape\":[2,2],\"data_offsets\":[0,16]}}",
        144);
    assert_int_equal(count_and_check_scaled(model), 1);
    const struct smfs_quantization *how = smfs_tensor_quantization(model, "fc.weight", NULL);
    assert_memory_equal(how->tile, ((int64_t[]){4, 8}), 2 * sizeof *how->tile);

    double all[4], last[4];
    assert_int_equal(smfs_read_scales(model, "fc.weight", all, NULL, 4, 0, NULL), 4);
    assert_int_equal(smfs_read_scales(model, "fc.weight", last, NULL, 4, 3, NULL), 1);
    assert_true(last[0] == all[3]);
    assert_int_equal(smfs_read_scales(model, "fc.weight", NULL, last, 1, 3, NULL), 1);
    assert_true(last[0] == 0);
    assert_int_equal(smfs_read_scales(model, "fc.weight", all, last, 4, UINT64_MAX, NULL), 0);
    smfs_close(model);
}

static void a_block_type_has_blocks_and_numbers(void **state)
{
    struct smfs_error error;
    char blocks[256];
    double numbers[64];
    float expected[64];
    struct smfs_model *model = open_model("gguf/small.gguf", NULL, 0);
    const struct smfs_quantization *how = smfs_tensor_quantization(model, "q8_0", NULL);
    assert_int_equal(how->kind, SMFS_BLOCK_TYPE);
    assert_int_equal(how->block_elements, 32);
    assert_int_equal(how->block_bytes, 34);
    assert_int_equal(smfs_tensor_size(model, "q8_0", NULL), 2 * 34);
    assert_int_equal(smfs_read_tensor(model, "q8_0", blocks, sizeof blocks, 0, NULL), 2 * 34);

    read_dequantized(model, "q8_0", expected, 64);
    assert_int_equal(smfs_read_numbers(model, "q8_0", numbers, 64, 5, NULL), 59);
    for (size_t i = 0; i < 59; i++)
        assert_true(numbers[i] == expected[5 + i]);
    assert_int_equal(smfs_read_numbers(model, "q8_0", numbers, 64, UINT64_MAX, NULL), 0);
    assert_int_equal(smfs_read_scales(model, "q8_0", numbers, NULL, 1, 0, &error), -1);
    assert_error(&error, SMFS_UNSUPPORTED, "q8_0");
    smfs_close(model);
}

static void assert_undecoded(struct smfs_model *model, const char *path)
{
    struct smfs_error error;
    double number;
    const struct smfs_quantization *how = smfs_tensor_quantization(model, path, NULL);
    assert_non_null(how);
    assert_int_equal(how->kind, SMFS_UNDECODED);
    assert_int_equal(smfs_read_numbers(model, path, &number, 1, 0, &error), -1);
    assert_error(&error, SMFS_UNSUPPORTED, "cannot undo");
    assert_int_equal(smfs_read_tensor(model, path, &number, 1, 0, NULL), 1);
    smfs_close(model);
}

static void codes_are_never_passed_off_as_numbers(void **state)
{
    const char *gptq =
        "{\"fc.qweight\":{\"dtype\":\"I32\",\"shape\":[4,2],\"data_offsets\":[0,32]},"
        "\"fc.qzeros\":{\"dtype\":\"I32\",\"shape\":[1,2],\"data_offsets\":[32,40]},"
        "\"fc.scales\":{\"dtype\":\"F16\",\"shape\":[1,2],\"data_offsets\":[40,44]}}";
    assert_undecoded(open_safetensors(gptq, 44), "fc.qweight");
    assert_undecoded(open_model("all-dtypes/model", NULL, 0), "qint8");
}

static void a_plain_tensor_stands_for_itself(void **state)
{
    struct smfs_error error;
    double number;
    struct smfs_model *model = open_model("training-run/ckpt-9", NULL, 0);
    assert_int_equal(smfs_tensor_quantization(model, "step", NULL)->kind, SMFS_NOT_QUANTIZED);
    assert_int_equal(smfs_read_numbers(model, "step", &number, 1, 0, NULL), 1);
    assert_true(number == 9);
    assert_int_equal(
        smfs_read_numbers(model, "_CHECKPOINTABLE_OBJECT_GRAPH", &number, 1, 0, &error), -1);
    assert_error(&error, SMFS_UNSUPPORTED, "no real numbers");
    assert_null(smfs_tensor_quantization(model, "nothing", &error));
    assert_error(&error, SMFS_NOT_FOUND, "nothing");
    smfs_close(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scales_explain_the_bytes_in_every_format),
        cmocka_unit_test(float8_has_a_scale_for_each_tile),
        cmocka_unit_test(a_block_type_has_blocks_and_numbers),
        cmocka_unit_test(codes_are_never_passed_off_as_numbers),
        cmocka_unit_test(a_plain_tensor_stands_for_itself),
    };
    return cmocka_run_group_tests(tests, enter_fixtures, NULL);
}
