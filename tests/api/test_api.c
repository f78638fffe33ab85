/* libsmfs, as a program that has only the public header sees it. */
#include "support.h"

#include <pthread.h>

#define KERNEL "hidden/kernel" /* of twin-tf1: 6 by 5 floats */
#define KERNEL_BYTES 120
#define TEXT_SIZE 4096
#define APPEND(text, ...)                                                                          \
    snprintf((char *)(text) + strlen(text), TEXT_SIZE - strlen(text), __VA_ARGS__)

static void append_shape(char *text, int rank, const int64_t *dims)
{
    APPEND(text, "%s", rank < 0 ? " ?" : "");
    for (int axis = 0; axis < rank; axis++)
        APPEND(text, " %lld", (long long)dims[axis]);
    APPEND(text, "\n");
}

static int note_tensor(const struct smfs_tensor *tensor, void *text)
{
    APPEND(text, "%s (%s) %s %llu %s", tensor->path, tensor->name, tensor->role,
           (unsigned long long)tensor->elements, tensor->dtype);
    append_shape(text, tensor->rank, tensor->dims);
    return 0;
}

static int note_signature_tensor(const struct smfs_signature_tensor *tensor, void *text)
{
    APPEND(text, "%s %s %s (%s) %s", tensor->signature, tensor->is_output ? "out" : "in",
           tensor->key, tensor->name, tensor->dtype);
    append_shape(text, tensor->rank, tensor->dims);
    return 0;
}

static int note_entry(const struct smfs_entry *entry, void *text)
{
    static const char *const marks[] = {
        [SMFS_DIRECTORY] = "/", [SMFS_FILE] = "", [SMFS_LINK] = "@"};
    APPEND(text, "%s%s ", entry->name, marks[entry->kind]);
    return 0;
}

static int stop_at_tensor(const struct smfs_tensor *tensor, void *calls)
{
    return ++*(int *)calls;
}

static int stop_at_signature_tensor(const struct smfs_signature_tensor *tensor, void *calls)
{
    return ++*(int *)calls;
}

static int stop_at_entry(const struct smfs_entry *entry, void *calls)
{
    return ++*(int *)calls;
}

static void the_library_has_the_version_of_its_header(void **state)
{
    char text[TEXT_SIZE] = "";
    APPEND(text, "%d.%d.%d", SMFS_VERSION_MAJOR, SMFS_VERSION_MINOR, SMFS_VERSION_PATCH);
    assert_string_equal(smfs_version(), text);
}

static void refusals_have_a_status_and_a_message(void **state)
{
    struct smfs_error error;
    assert_null(smfs_open("nowhere", NULL, 0, &error));
    assert_error(&error, SMFS_NOT_FOUND, "nowhere");
    assert_null(smfs_open("README.md", NULL, 0, &error));
    assert_error(&error, SMFS_UNSUPPORTED, "README.md");
    assert_null(smfs_open("tf1-tag-sets", "tpu", 0, &error));
    assert_error(&error, SMFS_NOT_FOUND, "tpu");
    assert_null(smfs_open("twin-tf1", NULL, 1U << 20, &error));
    assert_error(&error, SMFS_UNSUPPORTED, "flags");
    assert_null(smfs_open("nowhere", NULL, 0, NULL));
    smfs_close(NULL);
    smfs_file_close(NULL);
}

static void tensors_come_in_order_of_path(void **state)
{
    char text[TEXT_SIZE] = "";
    struct smfs_model *model = open_model("twin-tf2/ckpt", NULL, 0);
    assert_int_equal(smfs_each_tensor(model, note_tensor, text, NULL), 0);
    assert_string_equal(text, "_CHECKPOINTABLE_OBJECT_GRAPH () other 1 string\n"
                              "layers/0 (hidden/kernel) weight 30 float32 6 5\n"
                              "layers/1 (hidden/bias) weight 5 float32 5\n"
                              "layers/2 (out/kernel) weight 10 float32 5 2\n"
                              "layers/3 (out/bias) weight 2 float32 2\n");
    smfs_close(model);
}

static void assert_signatures(const char *path, const char *tags, const char *expected)
{
    char text[TEXT_SIZE] = "";
    struct smfs_model *model = open_model(path, tags, 0);
    assert_int_equal(smfs_each_signature_tensor(model, note_signature_tensor, text, NULL), 0);
    assert_string_equal(text, expected);
    smfs_close(model);
}

static void signatures_are_those_of_the_chosen_meta_graph(void **state)
{
    assert_signatures("tf1-tag-sets", NULL,
                      "serving_default in s () float32 -1 -1\n"
                      "serving_default in x (input:0) float32 -1 12\n"
                      "serving_default out y (output:0) float32 -1 2 2\n");
    assert_signatures("tf1-tag-sets", "serve+gpu",
                      "gpu in x (input:0) float32 -1 12\n"
                      "gpu out y (output:0) float32 -1 2 2\n");
    assert_signatures("twin-tf1", NULL, "");
    assert_signatures("tflite/float32.tflite", NULL,
                      "serving_default in image (serving_default_image:0) float32 -1 6 6 3\n"
                      "serving_default out head (StatefulPartitionedCall:0) float32 -1 32\n");
}

static void a_visitor_can_stop_each_walk(void **state)
{
    int calls[3] = {0};
    struct smfs_model *model = open_model("many-signatures", NULL, 0);
    assert_int_equal(smfs_each_tensor(model, stop_at_tensor, &calls[0], NULL), 0);
    assert_int_equal(smfs_each_signature_tensor(model, stop_at_signature_tensor, &calls[1], NULL),
                     0);
    assert_int_equal(smfs_each_entry(model, "", stop_at_entry, &calls[2], NULL), 0);
    assert_memory_equal(calls, ((int[]){1, 1, 1}), sizeof calls);
    smfs_close(model);
}

static void a_tensor_reads_like_a_file(void **state)
{
    struct smfs_error error;
    int64_t step[2];
    char part[8];
    struct smfs_model *model = open_model("training-run/ckpt-9", NULL, 0);
    assert_int_equal(smfs_read_tensor(model, "save_counter", step, sizeof step, 0, NULL), 8);
    assert_int_equal(smfs_read_tensor(model, "save_counter", part, sizeof part, 3, NULL), 5);
    assert_memory_equal(part, (char *)step + 3, 5);
    assert_int_equal(smfs_read_tensor(model, "step", part, sizeof part, 0, NULL), 4);
    assert_memory_equal(part, "\11\0\0\0", 4);
    assert_int_equal(smfs_read_tensor(model, "step", part, sizeof part, 4, NULL), 0);
    assert_int_equal(smfs_read_tensor(model, "step", part, sizeof part, UINT64_MAX, NULL), 0);
    assert_int_equal(smfs_read_tensor(model, "step", NULL, 0, 0, NULL), 0);
    assert_int_equal(smfs_read_tensor(model, "table", part, sizeof part, 0, &error), -1);
    assert_error(&error, SMFS_NOT_FOUND, "table");
    smfs_close(model);
}

static int compare_size(const struct smfs_tensor *tensor, void *model)
{
    char path[TEXT_SIZE] = "";
    APPEND(path, "variables/%s/value.raw", tensor->path);
    struct smfs_file *file = smfs_file_open(model, path, NULL);
    assert_non_null(file);
    assert_int_equal(smfs_tensor_size(model, tensor->path, NULL), smfs_file_size(file));
    return 0;
}

static void the_size_is_that_of_value_raw(void **state)
{
    struct smfs_error error;
    const char *paths[] = {"all-dtypes/model", "gguf/llama-q4_k_m.gguf", "onnx/blocks.onnx"};
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        struct smfs_model *model = open_model(paths[i], NULL, 0);
        assert_int_equal(smfs_each_tensor(model, compare_size, model, NULL), 0);
        assert_int_equal(smfs_tensor_size(model, "nothing", &error), -1);
        assert_error(&error, SMFS_NOT_FOUND, "nothing");
        smfs_close(model);
    }
}

static void the_tree_lists_and_follows_links(void **state)
{
    char root[TEXT_SIZE] = "";
    char inputs[TEXT_SIZE] = "";
    struct smfs_error error;
    struct smfs_model *model = open_model("tf1-tag-sets", NULL, 0);
    assert_int_equal(smfs_each_entry(model, "", note_entry, root, NULL), 0);
    assert_true(strstr(root, "variables.tsv ") && strstr(root, " npy/ ") &&
                strstr(root, " graph@ "));
    assert_int_equal(
        smfs_each_entry(model, "graph/signatures/serving_default/inputs", note_entry, inputs, NULL),
        0);
    assert_string_equal(inputs, "s/ x/ ");
    assert_int_equal(smfs_each_entry(model, "summary.txt", note_entry, root, &error), -1);
    assert_error(&error, SMFS_NOT_FOUND, "summary.txt");
    assert_null(smfs_file_open(model, "variables", &error));
    assert_error(&error, SMFS_NOT_FOUND, "variables");
    assert_null(smfs_file_open(model, "npy/nothing.npy", &error));
    assert_error(&error, SMFS_NOT_FOUND, "nothing.npy");
    smfs_close(model);
}

static void a_file_has_its_size_and_its_bytes(void **state)
{
    char text[16];
    struct smfs_model *model = open_model("twin-tf1", NULL, 0);
    struct smfs_file *file = smfs_file_open(model, "variables/" KERNEL "/shape", NULL);
    assert_non_null(file);
    assert_int_equal(smfs_file_size(file), 6);
    assert_int_equal(smfs_file_read(file, text, sizeof text, 1, NULL), 5);
    assert_memory_equal(text, "6,5]\n", 5);
    assert_int_equal(smfs_file_read(file, text, sizeof text, 6, NULL), 0);
    assert_int_equal(smfs_file_read(file, text, sizeof text, UINT64_MAX, NULL), 0);
    smfs_file_close(file);
    /* Left for smfs_close, which LeakSanitizer holds to its word. */
    assert_non_null(smfs_file_open(model, "summary.txt", NULL));
    smfs_close(model);
}

/* A copy of twin-tf1 with every byte of its shard inverted. */
struct damaged {
    char folder[32];
    char index[64];
    char shard[64];
};

static void copy_file(const char *from, const char *to, int inverted_bits)
{
    FILE *in = fopen(from, "rb");
    FILE *out = fopen(to, "wb");
    assert_true(in && out);
    for (int byte; (byte = getc(in)) != EOF;)
        putc(byte ^ inverted_bits, out);
    assert_int_equal(fclose(in) | fclose(out), 0);
}

static int make_damaged(void **state)
{
    static struct damaged copy;
    strcpy(copy.folder, "/tmp/smfs-api-XXXXXX");
    assert_non_null(mkdtemp(copy.folder));
    snprintf(copy.index, sizeof copy.index, "%s/m.index", copy.folder);
    snprintf(copy.shard, sizeof copy.shard, "%s/m.data-00000-of-00001", copy.folder);
    copy_file("twin-tf1/model.ckpt.index", copy.index, 0);
    copy_file("twin-tf1/model.ckpt.data-00000-of-00001", copy.shard, 0xFF);
    *state = &copy;
    return 0;
}

static int remove_damaged(void **state)
{
    const struct damaged *copy = *state;
    unlink(copy->index);
    unlink(copy->shard);
    return rmdir(copy->folder);
}

static void damage_fails_any_read_of_a_small_tensor(void **state)
{
    const struct damaged *copy = *state;
    struct smfs_error error;
    char bytes[TEXT_SIZE];
    struct smfs_model *model = open_model(copy->index, NULL, 0);
    assert_int_equal(smfs_read_tensor(model, KERNEL, bytes, 4, 20, &error), -1);
    assert_error(&error, SMFS_DAMAGED, KERNEL);
    double number;
    assert_int_equal(smfs_read_numbers(model, KERNEL, &number, 1, 5, &error), -1);
    assert_error(&error, SMFS_DAMAGED, KERNEL);
    struct smfs_file *file = smfs_file_open(model, "npy/out/bias.npy", NULL);
    assert_non_null(file);
    assert_int_equal(smfs_file_read(file, bytes, sizeof bytes, 0, &error), -1);
    assert_error(&error, SMFS_DAMAGED, "out/bias");
    smfs_close(model);

    model = open_model(copy->index, NULL, SMFS_NO_VERIFY);
    assert_int_equal(smfs_read_tensor(model, KERNEL, bytes, sizeof bytes, 0, NULL), KERNEL_BYTES);
    smfs_close(model);
}

static void a_missing_shard_lists_but_does_not_read(void **state)
{
    const struct damaged *copy = *state;
    struct smfs_error error;
    char text[TEXT_SIZE] = "";
    assert_int_equal(unlink(copy->shard), 0);
    struct smfs_model *model = open_model(copy->index, NULL, SMFS_NO_VERIFY);
    assert_int_equal(smfs_each_tensor(model, note_tensor, text, NULL), 0);
    assert_non_null(strstr(text, KERNEL));
    assert_int_equal(smfs_read_tensor(model, KERNEL, text, 4, 0, &error), -1);
    assert_error(&error, SMFS_DAMAGED, copy->shard);
    smfs_close(model);
}

struct reader {
    pthread_t thread;
    struct smfs_model *model;
    char text[TEXT_SIZE];
};

static void *read_statistics(void *context)
{
    struct reader *reader = context;
    struct smfs_file *file = smfs_file_open(reader->model, "stats.tsv", NULL);
    if (file)
        smfs_file_read(file, reader->text, TEXT_SIZE - 1, 0, NULL);
    smfs_file_close(file);
    return NULL;
}

static void threads_share_a_model(void **state)
{
    struct reader readers[8] = {0};
    struct smfs_model *model = open_model("keras-adam-checkpoint", NULL, 0);
    for (size_t i = 0; i < 8; i++) {
        readers[i].model = model;
        assert_int_equal(pthread_create(&readers[i].thread, NULL, read_statistics, &readers[i]), 0);
    }
    for (size_t i = 0; i < 8; i++) {
        assert_int_equal(pthread_join(readers[i].thread, NULL), 0);
        assert_non_null(strstr(readers[i].text, "optimizer/learning_rate"));
        assert_string_equal(readers[i].text, readers[0].text);
    }
    smfs_close(model);
}

#define DAMAGED_TEST(test) cmocka_unit_test_setup_teardown(test, make_damaged, remove_damaged)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_library_has_the_version_of_its_header),
        cmocka_unit_test(refusals_have_a_status_and_a_message),
        cmocka_unit_test(tensors_come_in_order_of_path),
        cmocka_unit_test(signatures_are_those_of_the_chosen_meta_graph),
        cmocka_unit_test(a_visitor_can_stop_each_walk),
        cmocka_unit_test(a_tensor_reads_like_a_file),
        cmocka_unit_test(the_size_is_that_of_value_raw),
        cmocka_unit_test(the_tree_lists_and_follows_links),
        cmocka_unit_test(a_file_has_its_size_and_its_bytes),
        DAMAGED_TEST(damage_fails_any_read_of_a_small_tensor),
        DAMAGED_TEST(a_missing_shard_lists_but_does_not_read),
        cmocka_unit_test(threads_share_a_model),
    };
    return cmocka_run_group_tests(tests, enter_fixtures, NULL);
}
