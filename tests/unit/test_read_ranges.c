/* Any sequence of offsets and lengths, on any file of the tree, gives what the whole file holds. */
#include "tree/resolve.h"

#include "support/bundle_writer.h"
#include "support/check.h"
#include "support/files.h"
#include "support/random.h"
#include "support/tree_reading.h"

#include <glob.h>
#include <inttypes.h>

#define READS_OF_EACH_FILE 12

struct comparison {
    const char *model;
    struct tree *in_parts; /* a second opening, so that its files are never read whole first */
    size_t files;
};

/* Headers and trailers are where layouts have their seams. */
static uint64_t random_offset(uint64_t size, uint64_t previous_end)
{
    const uint64_t offsets[] = {random_below(size), random_length(size) - 1,
                                size - random_length(size), previous_end % size};
    return RANDOM_ITEM(offsets);
}

static void compare_file(void *context, struct tree *tree, const char *path, node_id id)
{
    struct comparison *comparison = context;
    struct error error;
    struct node node;
    AUTO(buffer_free) struct buffer whole = tree_content(tree, path);
    assert_succeeds(tree_resolve(comparison->in_parts, path, &node, &error));
    assert_int_equal(node.size, whole.size);
    AUTO(tree_file_release)
    struct tree_file *file = tree_file_open(comparison->in_parts, node.id, &error);
    assert_succeeds(file);

    uint64_t end = 0;
    for (int round = 0; whole.size && round < READS_OF_EACH_FILE; round++) {
        uint64_t offset = random_offset(whole.size, end);
        size_t size = random_length(whole.size - offset);
        /* Of the exact size, so that AddressSanitizer sees a write past it. */
        AUTO(free_pointer) char *part = malloc(size);
        require(part, "out of memory");
        memset(part, 0xA5, size);
        assert_succeeds(tree_file_read(file, offset, part, size, &error));
        require(memcmp(part, whole.data + offset, size) == 0,
                "%s: %s differs in %zu bytes at %" PRIu64, comparison->model, path, size, offset);
        end = offset + size;
    }
    comparison->files++;
}

static void compare_model(const char *model)
{
    struct error error;
    AUTO(tree_release) struct tree *whole = tree_of(model, &error);
    AUTO(tree_release) struct tree *in_parts = tree_of(model, &error);
    assert_succeeds(whole && in_parts);
    struct comparison comparison = {model, in_parts};
    assert_succeeds(tree_walk(whole, compare_file, &comparison, &error));
    assert_true(comparison.files >= 5);
}

static void parts_equal_the_whole_in_every_tensorflow_fixture(void **state)
{
    static const char *const others[] = {
        "archives", "conversions", "dcp",     "gguf", "orbax",  "numpy", "onnx",
        "pytorch",  "safetensors", "scripts", "tfjs", "tflite", NULL};
    AUTO(globfree) glob_t folders;
    assert_int_equal(glob(fixture_path("*").text, GLOB_ONLYDIR, NULL, &folders), 0);
    assert_true(folders.gl_pathc >= 20);
    for (size_t i = 0; i < folders.gl_pathc; i++)
        if (!span_among(span_of(strrchr(folders.gl_pathv[i], '/') + 1), others))
            compare_model(folders.gl_pathv[i]);
}

static void parts_equal_the_whole_in_the_other_formats(void **state)
{
    static const char *const models[] = {
        "tfjs/layers",          "conversions/cnn.keras",     "conversions/cnn-int8.tflite",
        "numpy/deflated.npz",   "onnx/blocks.onnx",          "onnx/types.onnx",
        "pytorch/quantized.pt", "pytorch/views.pt",          "safetensors/small.safetensors",
        "gguf/small.gguf",      "gguf/small-big-endian.gguf"};
    for (size_t i = 0; i < COUNT_OF(models); i++)
        compare_model(fixture_path(models[i]).text);
}

static void parts_equal_the_whole_in_tensors_of_many_chunks(void **state)
{
    static char bytes[sizeof(float) * 701 * 803];
    static struct span strings[30000];
    random_fill(bytes, sizeof bytes);
    for (size_t i = 0; i < COUNT_OF(strings); i++)
        strings[i] = (struct span){bytes + i, random_length(40) - 1};
    struct shape matrix = {(int64_t[]){701, 803}, 2};
    const struct box columns[] = {{{{0, 701}, {300, 503}}}, {{{0, 701}, {0, 300}}}};

    struct bundle_writer writer = {0};
    bundle_add_sliced(&writer, SPAN("columns"), DTYPE_FLOAT32, matrix, bytes, columns, 2);
    bundle_add(&writer, SPAN("strings"), DTYPE_STRING, (struct shape){(int64_t[]){300, 100}, 2},
               strings);
    bundle_add(&writer, SPAN("widened"), DTYPE_BFLOAT16, matrix, bytes);
    bundle_write(&writer, scratch_path("large").text);
    compare_model(scratch_path("large").text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SEEDED_TEST(parts_equal_the_whole_in_every_tensorflow_fixture),
        SEEDED_TEST(parts_equal_the_whole_in_the_other_formats),
        SEEDED_TEST(parts_equal_the_whole_in_tensors_of_many_chunks),
    };
    return cmocka_run_group_tests(tests, scratch_create, scratch_remove);
}
