/* Flips every byte and truncates at every length, in a small model of each format. Walking and
 * reading the tree must neither crash nor hang. A tensor is right or an error if it has a checksum,
 * and always if its file was only cut. To add a format, add a line to `specimens`. */
#include "tree/resolve.h"

#include "support/check.h"
#include "support/files.h"
#include "support/random.h"
#include "support/tree_reading.h"

#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#define HANG_SECONDS 60
#define MOST_PLACES 4096      /* in one file; in a longer one they are spread at random */
#define MOST_READ (256 * KIB) /* damage may declare a constant of any size */

/* What a format's checksums keep from being served wrong. */
enum guarded {
    GUARDS_NOTHING,
    GUARDS_ALL,
    GUARDS_VALUES, /* types and shapes are shown before the checksum over them is verified */
};

struct specimen {
    const char *name;
    const char *fixture;
    const char *files[3]; /* patterns for those that are copied */
    const char *swept;    /* a pattern for those that are damaged */
    enum guarded guarded;
    struct span text_graph; /* written as saved_model.pbtxt */
};

struct sweep {
    const struct specimen *specimen;
    struct path folder;
    struct tree *sound;
    struct buffer content;
    bool is_cut;
    size_t right; /* files of tensors that were read, and compared */
    size_t refused;
    size_t refused_flips;
};

static char current_damage[PATH_MAX + 100];

static void report_hang(int signal)
{
    if (write(STDERR_FILENO, current_damage, strlen(current_damage)) >= 0)
        abort();
    _exit(EXIT_FAILURE);
}

static bool holds_tensor_data(struct span path)
{
    static const char *const views[] = {"variables", "by-name", "npy", "text", "export", NULL};
    return span_among(span_before(path, '/'), views);
}

static bool holds_values(struct span path)
{
    return span_starts_with(path, "npy/") || span_starts_with(path, "text/") ||
           (span_starts_with(path, "variables/") && span_ends_with(path, "/value.raw"));
}

/* A cut may cost a tensor its name, and an export some of its tensors. */
static bool must_be_right(const struct sweep *sweep, const char *path)
{
    struct error error;
    struct node node;
    if (sweep->specimen->guarded == GUARDS_ALL)
        return holds_tensor_data(span_of(path));
    return holds_values(span_of(path)) &&
           (sweep->specimen->guarded == GUARDS_VALUES ||
            (sweep->is_cut && tree_resolve(sweep->sound, path, &node, &error)));
}

/* A file is read once in this many walks: always if it shows a tensor's bytes or scans a whole
 * graph, and otherwise by chance, since those others would take most of the time. */
static unsigned rarity_of(struct span path)
{
    static const char *const always[] = {"problems.txt", "variables.tsv", "nodes.tsv", NULL};
    if (span_among(span_after_last(path, '/'), always) || span_starts_with(path, "npy/") ||
        (span_starts_with(path, "variables/") && span_ends_with(path, "/value.raw")))
        return 1;
    return span_starts_with(path, "plots/") ? 128 : 16;
}

static void check_file(void *context, struct tree *tree, const char *path, node_id id)
{
    struct sweep *sweep = context;
    struct error error;
    if (random_below(rarity_of(span_of(path))))
        return;
    if (!tree_read_start(tree, id, MOST_READ, &sweep->content, &error)) {
        sweep->refused++;
    } else if (must_be_right(sweep, path)) {
        struct node node;
        require(tree_resolve(sweep->sound, path, &node, &error), "%s%s appeared", current_damage,
                path);
        AUTO(buffer_free) struct buffer expected = tree_content(sweep->sound, path);
        require(span_equal(buffer_span(&sweep->content), buffer_span(&expected)),
                "%s%s has wrong bytes", current_damage, path);
        sweep->right++;
    }
}

static void read_everything(struct sweep *sweep)
{
    struct error error;
    alarm(HANG_SECONDS);
    AUTO(tree_release) struct tree *tree = tree_of(sweep->folder.text, &error);
    sweep->refused += !tree || !tree_walk(tree, check_file, sweep, &error) ||
                      problems_count(&tree_open_model(tree, 0)->problems);
    alarm(0);
}

static void put_byte(int fd, size_t at, char byte)
{
    assert_int_equal(pwrite(fd, &byte, 1, (off_t)at), 1);
}

static bool is_chosen(size_t file_size)
{
    return random_below(file_size) < MOST_PLACES;
}

static void sweep_file(struct sweep *sweep, const char *path)
{
    AUTO(buffer_free) struct buffer original = file_read(path);
    AUTO(close_descriptor) int fd = open(path, O_WRONLY | O_CLOEXEC);
    for (size_t at = 0; at < original.size; at++) {
        if (!is_chosen(original.size))
            continue;
        /* One bit mostly leaves a file plausible, and so gets further into it. */
        unsigned mask = random_below(4) ? 1U << random_below(8) : 0xFF;
        snprintf(current_damage, sizeof current_damage, "%s with byte %zu ^ %#x: ", path, at, mask);
        put_byte(fd, at, (char)((uint8_t)original.data[at] ^ mask));
        size_t refused_before = sweep->refused;
        read_everything(sweep);
        sweep->refused_flips += sweep->refused - refused_before;
        put_byte(fd, at, original.data[at]);
    }
    assert_int_equal(ftruncate(fd, 0), 0);
    sweep->is_cut = true;
    for (size_t size = 0; size < original.size; size++) {
        snprintf(current_damage, sizeof current_damage, "%s cut to %zu bytes: ", path, size);
        if (is_chosen(original.size))
            read_everything(sweep);
        put_byte(fd, size, original.data[size]);
    }
    sweep->is_cut = false;
}

static void copy_model(const struct specimen *specimen, const char *folder)
{
    struct path fixture = fixture_path(specimen->fixture);
    for (const char *const *pattern = specimen->files; *pattern; pattern++) {
        AUTO(globfree) glob_t found;
        assert_int_equal(glob(path_in(fixture.text, *pattern).text, GLOB_BRACE, NULL, &found), 0);
        for (size_t i = 0; i < found.gl_pathc; i++) {
            AUTO(buffer_free) struct buffer content = file_read(found.gl_pathv[i]);
            const char *name = found.gl_pathv[i] + strlen(fixture.text) + 1;
            file_write(path_in(folder, name).text, buffer_span(&content));
        }
    }
    if (specimen->text_graph.size)
        file_write(path_in(folder, "saved_model.pbtxt").text, specimen->text_graph);
}

static void survives_any_damage(void **state)
{
    const struct specimen *specimen = *state;
    struct sweep sweep = {specimen, path_in(scratch_path("damaged").text, specimen->name)};
    struct path sound = path_in(scratch_path("sound").text, specimen->name);
    copy_model(specimen, sweep.folder.text);
    copy_model(specimen, sound.text);
    struct error error;
    assert_succeeds(sweep.sound = tree_of(sound.text, &error));
    AUTO(buffer_free) struct buffer problems = tree_content(sweep.sound, "problems.txt");
    assert_string_equal(buffer_text(&problems), "");
    read_everything(&sweep);
    assert_int_equal(sweep.refused, 0);
    assert_int_equal(sweep.right > 0, specimen->guarded != GUARDS_NOTHING);

    AUTO(globfree) glob_t swept;
    assert_int_equal(
        glob(path_in(sweep.folder.text, specimen->swept).text, GLOB_BRACE, NULL, &swept), 0);
    for (size_t i = 0; i < swept.gl_pathc; i++)
        sweep_file(&sweep, swept.gl_pathv[i]);
    /* Cutting a file to nothing is always refused, so flips are counted apart. */
    assert_true(sweep.refused_flips > 0 && sweep.refused > sweep.refused_flips);
    tree_close(sweep.sound);
    buffer_free(&sweep.content);
}

/* TensorFlow's own are too long to sweep. */
#define TEXT_SAVED_MODEL                                                                           \
    "saved_model_schema_version: 1\n"                                                              \
    "meta_graphs {\n"                                                                              \
    " meta_info_def { tags: 'serve' tensorflow_version: \"1.14\\x2e0\" }  # a comment\n"           \
    " graph_def {\n"                                                                               \
    "  node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } }\n"      \
    "  node { name: 'c' op: 'Const' attr { key: 'value' value { tensor {\n"                        \
    "   dtype: DT_FLOAT tensor_shape { dim { size: 3 } } float_val: [1.5e0, -inf] } } } }\n"       \
    "  node < name: 'y' op: 'Add' input: ['x', 'c:0'] >\n"                                         \
    " }\n"                                                                                         \
    " saver_def { version: V2 sharded: true }\n"                                                   \
    " collection_def { key: 'train_op' value { node_list { value: 'y' } } }\n"                     \
    " signature_def { key: 'serving_default' value { method_name: 'predict'\n"                     \
    "  inputs { key: 'x' value { name: 'x:0' dtype: DT_FLOAT tensor_shape { dim { size: -1 } } } " \
    "}\n"                                                                                          \
    "  outputs { key: 'y' value { name: 'y:0' dtype: DT_FLOAT } } } }\n"                           \
    "}\n"

int main(int argc, char **argv)
{
    struct specimen specimens[] = {
        {"name-based checkpoint", "twin-tf1", {"*"}, "*", GUARDS_ALL},
        {"object-based checkpoint", "training-run", {"ckpt-10.*"}, "*", GUARDS_ALL},
        {"sharded checkpoint", "v2-sharded", {"model.*"}, "*.index", GUARDS_ALL},
        {"V1 checkpoint", "v1-sharded", {"model.*"}, "*", GUARDS_ALL},
        {"SavedModel", "tf1-add-accumulate", {"*.pb", "variables/*"}, "*.pb", GUARDS_ALL},
        {"text SavedModel",
         "tf1-add-accumulate",
         {"variables/*"},
         "*.pbtxt",
         GUARDS_ALL,
         SPAN(TEXT_SAVED_MODEL)},
        {"session bundle", "session-bundle/00000123", {"*"}, "*", GUARDS_ALL},
        {"frozen graph", "frozen", {"*"}, "*"},
        {"text graph", "frozen-text", {"*"}, "*"},
        {"safetensors", "safetensors", {"small.*"}, "*"},
        {"GGUF", "gguf", {"small.gguf"}, "*"},
        {"GGUF in parts", "gguf", {"small-*-of-*"}, "*"},
        {"npy", "numpy", {"small.npy"}, "*"},
        {"stored npz", "numpy", {"stored.npz"}, "*", GUARDS_VALUES},
        {"deflated npz", "numpy", {"deflated.npz"}, "*", GUARDS_VALUES},
        {"PyTorch zip", "pytorch", {"small.pt"}, "*", GUARDS_ALL},
        {"PyTorch pickles", "pytorch", {"small-old.pt"}, "*"},
        {"TorchScript", "pytorch", {"frozen.pt"}, "*", GUARDS_ALL},
        {"distributed checkpoint", "dcp/small", {"*", ".metadata"}, "*", GUARDS_ALL},
        {"distributed metadata", "dcp/small", {"*", ".metadata"}, ".metadata"},
        {"TFLite", "tflite", {"sparse.tflite"}, "*"},
        {"TFLite with subgraphs", "tflite", {"flow.tflite"}, "*"},
        {"ONNX", "onnx", {"external.onnx", "external.data"}, "*"},
        {"ONNX with subgraphs", "onnx", {"flow.onnx"}, "*"},
        {"ONNX in blocks", "onnx", {"blocks.onnx"}, "*"},
        {"Orbax database", "orbax/small-ocdbt", {"{_*,m*,d/*,o*/d/*}"}, "{m*,d/*}", GUARDS_VALUES},
        {"Orbax files", "orbax/small-files", {"{_*,w/z*,w/c/*/*}"}, "{_*,w/z*,w/c/*/*}"},
        {"early Orbax", "orbax/small-old", {"{c*,w/.z*,w/0*}"}, "{c*,w/.z*,w/0*}"},
        {"TensorFlow.js", "tfjs/graph", {"model.json", "*.bin"}, "*"},
        {"TensorFlow.js shards", "tfjs/manifest", {"weights_*", "*.bin"}, "*"},
    };
    struct CMUnitTest tests[COUNT_OF(specimens)];
    for (size_t i = 0; i < COUNT_OF(specimens); i++)
        tests[i] = (struct CMUnitTest){specimens[i].name, survives_any_damage, random_start,
                                       .initial_state = &specimens[i]};
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    signal(SIGALRM, report_hang);
    return cmocka_run_group_tests(tests, scratch_create, scratch_remove);
}
