#include "formats/tensorflow/serving/features.h"

#include "base/limits.h"
#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/graph/constants.h"
#include "formats/tensorflow/meaning/literal.h"
#include "formats/tensorflow/types.h"

/* The lists of keys that an op may have, in the order in which its inputs hold them. */
enum group {
    SPARSE,
    DENSE,
    RAGGED,
    SPARSE_LISTS,
    DENSE_LISTS,
    RAGGED_LISTS,
    GROUP_COUNT
};

enum key_storage {
    IN_ATTRIBUTES,
    INPUT_FOR_EACH_KEY,
    INPUT_FOR_EACH_GROUP
};

struct parser_op {
    const char *name;
    enum key_storage keys;
    uint32_t first_key_input;
    bool is_sequence;
    uint32_t optional_lists_input; /* or 0, if an attribute names them */
};

static const struct parser_op parser_ops[] = {
    {"ParseExample", INPUT_FOR_EACH_KEY, 2},
    {"ParseExampleV2", INPUT_FOR_EACH_GROUP, 2},
    {"ParseSingleExample", IN_ATTRIBUTES},
    {"ParseExampleDataset", IN_ATTRIBUTES},
    {"ParseExampleDatasetV2", IN_ATTRIBUTES},
    {"ExperimentalParseExampleDataset", IN_ATTRIBUTES},
    {"ParseSequenceExample", IN_ATTRIBUTES, .is_sequence = true},
    {"ParseSequenceExampleV2", INPUT_FOR_EACH_GROUP, 2, true, 8},
    {"ParseSingleSequenceExample", INPUT_FOR_EACH_KEY, 2, true, 1},
};

struct group_attributes {
    const char *keys;
    const char *types;
    const char *shapes;
};

/* For an Example, and for a SequenceExample. */
static const struct group_attributes attribute_names[2][GROUP_COUNT] = {
    {
        [SPARSE] = {"sparse_keys", "sparse_types"},
        [DENSE] = {"dense_keys", "Tdense", "dense_shapes"},
        [RAGGED] = {"ragged_keys", "ragged_value_types"},
    },
    {
        [SPARSE] = {"context_sparse_keys", "context_sparse_types"},
        [DENSE] = {"context_dense_keys", "Tcontext_dense", "context_dense_shapes"},
        [RAGGED] = {"", "context_ragged_value_types"},
        [SPARSE_LISTS] = {"feature_list_sparse_keys", "feature_list_sparse_types"},
        [DENSE_LISTS] = {"feature_list_dense_keys", "feature_list_dense_types",
                         "feature_list_dense_shapes"},
        [RAGGED_LISTS] = {"", "feature_list_ragged_value_types"},
    },
};

static const struct parser_op *parser_op(struct span op)
{
    for (size_t i = 0; i < COUNT_OF(parser_ops); i++)
        if (span_is(op, parser_ops[i].name))
            return &parser_ops[i];
    return NULL;
}

bool parses_examples(struct span op)
{
    return parser_op(op);
}

/* A failure is left in the reader. */
struct lister {
    const struct trace *trace;
    const struct step *step;
    const struct parser_op *op;
    struct reader *reader;
    struct arena *arena;
    struct buffer *features;
    uint32_t next_key_input;
};

static struct wire list_attribute(const struct lister *lister, const char *name)
{
    return wire_find(node_attribute(lister->step->vertex->node, name ? name : "", lister->reader),
                     ATTR_LIST);
}

/* False unless the input is a constant, reshaped or not. */
static bool open_input(const struct lister *lister, size_t input, struct literal *literal)
{
    const struct step *step = step_input(lister->trace, lister->step, input);
    for (int hops = 0; hops < 8 && step->kind == STEP_OP; hops++)
        if (span_is(step_op(step), "Reshape") || step->vertex->kind == VERTEX_ENTER)
            step = step_input(lister->trace, step, 0);
    *literal = (struct literal){0};
    return step->kind == STEP_CONSTANT &&
           literal_open(literal, constant_value(step->vertex->node, lister->reader), lister->arena);
}

/* Puts an axis of unknown length first. */
static struct shape with_steps(struct shape shape, const struct lister *lister)
{
    int64_t dims[LIMIT_RANK + 1] = {-1};
    struct reader *reader = lister->reader;
    for (int axis = 0; axis < shape.rank; axis++)
        dims[axis + 1] = shape.dims[axis];
    if (shape.rank != RANK_UNKNOWN && !reader->failed)
        reader_require(reader, shape_keep(&shape, dims, (size_t)shape.rank + 1,
                                          reader->source->path, lister->arena, reader->error));
    return shape;
}

/* Adds the features of a group, without telling which are required. Returns how many. */
static uint32_t list_group(struct lister *lister, enum group group, struct span input)
{
    static const int64_t any_length[] = {-1};
    struct reader *reader = lister->reader;
    const struct group_attributes *names = &attribute_names[lister->op->is_sequence][group];
    struct attribute_list types = {list_attribute(lister, names->types)};
    struct wire keys = list_attribute(lister, names->keys);
    struct wire shapes = list_attribute(lister, names->shapes);
    struct literal constant = {0};
    if (lister->op->keys == INPUT_FOR_EACH_GROUP)
        open_input(lister, lister->next_key_input++, &constant);
    uint32_t count = 0;
    for (struct field type; attribute_list_next(&types, &type); count++) {
        struct feature feature = {
            input,
            .kind = (enum feature_kind[]){FEATURE_VARLEN, FEATURE_FIXED, FEATURE_RAGGED}[group % 3],
            .dtype = dtype_from_tf(type.value), .shape = {any_length, names->shapes ? 0 : 1},
            .is_sequence = group >= SPARSE_LISTS};
        struct wire item = {reader};
        if (lister->op->keys == IN_ATTRIBUTES)
            wire_next_body(&keys, ATTR_STRING, &item);
        else if (lister->op->keys == INPUT_FOR_EACH_GROUP)
            item = literal_string(&constant, count, reader);
        else if (open_input(lister, lister->next_key_input++, &constant))
            item = literal_string(&constant, 0, reader);
        feature.key = wire_keep_name(item, lister->arena);
        if (wire_next_body(&shapes, ATTR_SHAPE, &item))
            shape_from_wire(&feature.shape, item, lister->arena);
        if (feature.is_sequence)
            feature.shape = with_steps(feature.shape, lister);
        if (BUFFER_COUNT(lister->features, struct feature) == LIMIT_FEATURES)
            reader_over_limit(reader, LIMIT_FEATURES, "features in one signature");
        BUFFER_PUSH(lister->features, feature);
    }
    return count;
}

/* The last inputs are the defaults, but for a name to debug with. An empty one means none. */
static void mark_without_default(const struct lister *lister, struct feature *dense, uint32_t count)
{
    bool ends_with_name = lister->op->is_sequence && lister->op->keys == INPUT_FOR_EACH_KEY;
    size_t first = lister->step->input_count - ends_with_name - (size_t)count;
    for (uint32_t i = 0; i < count; i++) {
        struct literal fallback;
        uint64_t length;
        dense[i].is_required = shape_elements(dense[i].shape, &length) && length &&
                               open_input(lister, first + i, &fallback) && !fallback.count;
    }
}

/* One op has a flag for each feature list that may be missing, and the others have their keys. */
static void mark_required_lists(const struct lister *lister, struct feature *lists, uint32_t count)
{
    AUTO(buffer_free) struct buffer keys = {0};
    struct reader *reader = lister->reader;
    struct wire listed = list_attribute(lister, "feature_list_dense_missing_assumed_empty");
    struct literal constant = {0};
    if (lister->op->optional_lists_input)
        open_input(lister, lister->op->optional_lists_input, &constant);
    struct wire item;
    for (uint64_t i = 0;
         i < MIN(constant.count, count) || wire_next_body(&listed, ATTR_STRING, &item); i++) {
        struct span key = wire_keep_name(
            i < MIN(constant.count, count) ? literal_string(&constant, i, reader) : item,
            lister->arena);
        BUFFER_PUSH(&keys, key);
    }
    size_t key_count = BUFFER_COUNT(&keys, struct span);
    sort_items(keys.data, key_count, sizeof(struct span), span_order);
    lister->features->failed |= keys.failed;
    for (uint32_t i = 0; i < count && !reader->failed; i++) {
        uint8_t is_optional = 0;
        if (constant.dtype != DTYPE_BOOL)
            is_optional =
                key_count && span_search(lists[i].key, keys.data, key_count, sizeof(struct span));
        else if (constant.elements.count)
            reader_require(reader,
                           elements_read(&constant.elements, MIN(i, constant.elements.count - 1), 1,
                                         &is_optional, reader->error));
        lists[i].is_required = !is_optional;
    }
}

struct dense_outputs list_features(struct buffer *features, const struct trace *trace,
                                   const struct step *step, struct span input,
                                   struct reader *reader, struct arena *arena)
{
    struct lister lister = {trace, step, parser_op(step_op(step)), reader, arena, features};
    struct dense_outputs outputs = {0};
    lister.next_key_input = lister.op->first_key_input;
    for (enum group group = 0; group < (lister.op->is_sequence ? GROUP_COUNT : SPARSE_LISTS);
         group++) {
        size_t first = BUFFER_COUNT(features, struct feature);
        uint32_t count = list_group(&lister, group, input);
        if (reader->failed || !reader_require(reader, buffer_ok(features, reader->error)))
            return (struct dense_outputs){0};
        if (!count)
            continue;
        struct feature *added = BUFFER_ITEMS(features, struct feature) + first;
        if (group == SPARSE) {
            outputs.first_output = 3 * count; /* indices, values and shapes */
        } else if (group == DENSE) {
            outputs = (struct dense_outputs){first, count, outputs.first_output};
            mark_without_default(&lister, added, count);
        } else if (group == DENSE_LISTS) {
            mark_required_lists(&lister, added, count);
        }
    }
    return outputs;
}

static int feature_order(const void *a, const void *b)
{
    const struct feature *first = a;
    const struct feature *second = b;
    int order = span_compare(first->input, second->input);
    order = order ? order : span_compare(first->key, second->key);
    order = order ? order : ORDER(first->is_sequence, second->is_sequence);
    return order ? order : ORDER(first->kind, second->kind);
}

bool settle_features(struct buffer *features, struct error *error)
{
    features->failed |= !sort_stably(features, sizeof(struct feature), feature_order);
    if (!buffer_ok(features, error))
        return false;
    struct feature *items = BUFFER_ITEMS(features, struct feature);
    size_t kept = 0;
    for (size_t i = 0; i < BUFFER_COUNT(features, struct feature); i++) {
        struct feature *last = kept ? &items[kept - 1] : NULL;
        if (!last || feature_order(last, &items[i]) || last->dtype != items[i].dtype ||
            !shape_equal(last->shape, items[i].shape)) {
            items[kept++] = items[i];
            continue;
        }
        last->is_required |= items[i].is_required;
        if (!last->sample.bytes.size)
            last->sample = items[i].sample;
    }
    features->size = kept * sizeof *items;
    return true;
}
