#include "formats/tensorflow/check/check_variables.h"

#include "base/escape.h"
#include "base/limits.h"
#include "formats/protobuf/message.h"
#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/graph/constants.h"
#include "formats/tensorflow/meaning/literal.h"
#include "formats/tensorflow/open.h"
#include "formats/tensorflow/piece_storage.h"
#include "formats/tensorflow/types.h"
#include "saved_model.pb-c.h"

#define SAME_SAVE "check that both come from the same save"

struct wanted_variable {
    struct span key;
    uint32_t dtype; /* DTYPE_INVALID if the graph does not say */
};

struct inspector {
    const struct graph_check *check;
    struct reader reader;
    struct arena scratch;
    struct buffer wanted; /* what restoring would read */
};

static void inspector_free(struct inspector *inspector)
{
    reader_free(&inspector->reader);
    arena_free(&inspector->scratch);
    buffer_free(&inspector->wanted);
}

static void want(struct inspector *inspector, struct span key, uint32_t dtype)
{
    struct wanted_variable wanted = {key, dtype};
    if (reader_require(&inspector->reader,
                       arena_keep(&inspector->scratch, &wanted.key, inspector->reader.error)))
        BUFFER_PUSH(&inspector->wanted, wanted);
}

static void want_strings_of(struct inspector *inspector, const struct graph_node *constant,
                            const struct graph_node *restore)
{
    struct reader *reader = &inspector->reader;
    struct attribute_list dtypes = {
        wire_find(node_attribute(restore, "dtypes", reader), ATTR_LIST)};
    struct literal keys;
    if (!literal_open(&keys, constant_value(constant, reader), &inspector->scratch) ||
        keys.dtype != DTYPE_STRING)
        return;
    struct element_cursor cursor;
    struct region key;
    for (uint64_t i = 0;
         i < keys.elements.count && (i || elements_seek(&keys.elements, reader, 0, &cursor)) &&
         elements_next_string(&keys.elements, reader, &cursor, &key);
         i++) {
        struct field type;
        uint32_t dtype =
            attribute_list_next(&dtypes, &type) ? dtype_from_tf(type.value) : DTYPE_INVALID;
        want(inspector, wire_name(wire_on(reader, key)), dtype);
    }
}

/* A saver may store variables under any keys, or only some of them, and a graph may hold the savers
 * of other models. So the ops that the restore op reaches tell best. */
static void want_restored_keys(struct inspector *inspector, const struct trace *trace)
{
    static const char *const ops[] = {"Restore", "RestoreSlice", "RestoreV2", NULL};
    for (const struct step *step = trace->steps; step < trace->steps + trace->count; step++) {
        const struct step *keys = step_input(trace, step, 1);
        if (span_among(step_op(step), ops) && keys->kind == STEP_CONSTANT &&
            BUFFER_COUNT(&inspector->wanted, struct wanted_variable) < LIMIT_ENTRIES)
            want_strings_of(inspector, keys->vertex->node, step->vertex->node);
    }
}

static void want_declared_variables(struct inspector *inspector)
{
    struct wire list = meta_graph_collection(inspector->check->graph, "variables", COLLECTION_BYTES,
                                             &inspector->reader);
    for (struct wire item; wire_next_body(&list, LIST_ITEM, &item);) {
        const Tf__Variable *variable =
            message_unpack_flat(item, &tf__variable__descriptor, &inspector->scratch);
        if (variable)
            want(inspector,
                 variable->save_slice_info_def
                     ? span_of_bytes(variable->save_slice_info_def->full_name)
                     : node_of_input(span_of_bytes(variable->variable_name)),
                 DTYPE_INVALID);
    }
}

static void check_variable(const struct graph_check *check, const struct wanted_variable *wanted)
{
    const struct tensor_set *set = &check->model->tensors;
    const struct tensor *tensor = tensor_find(set, wanted->key);
    const char *graph = check->model->graphs.path;
    struct error text;
    if (!tensor)
        error_set(&text, ERROR_NONE, "%s lacks the variable %s, which %s declares; " SAME_SAVE,
                  set->path, show(wanted->key).text, graph);
    else if (wanted->dtype && wanted->dtype != tensor->dtype)
        error_set(&text, ERROR_NONE, "%s holds %s as %s, but %s restores it as %s; " SAME_SAVE,
                  set->path, show(wanted->key).text, dtype_name(tensor->dtype).text, graph,
                  dtype_name(wanted->dtype).text);
    else
        return;
    struct span path = wanted->key;
    span_strip_suffix(&path, VARIABLE_SUFFIX);
    problems_add(check->problems,
                 (struct problem){SEVERITY_ERROR,
                                  tensor ? PROBLEM_WRONG_DTYPE : PROBLEM_MISSING_VARIABLE,
                                  set->path, show(path).text, text.message});
}

bool check_variables(const struct graph_check *check, struct error *error)
{
    const struct model *model = check->model;
    if (!tf_graph_of(check->graph)->saver.size || !tf_model_of(model)->files->checkpoint.prefix ||
        model->tensors.incomplete)
        return true;
    const struct trace *trace = restore_trace(check->graph, error);
    if (!trace)
        return false;
    AUTO(inspector_free)
    struct inspector inspector = {check, reader_on(check->nodes->source, error)};
    want_restored_keys(&inspector, trace);
    if (!inspector.wanted.size)
        want_declared_variables(&inspector);

    struct wanted_variable *wanted = BUFFER_ITEMS(&inspector.wanted, struct wanted_variable);
    size_t count = BUFFER_COUNT(&inspector.wanted, struct wanted_variable);
    sort_items(wanted, count, sizeof *wanted, span_order);
    for (size_t i = 0; i < count && !inspector.reader.failed; i++)
        if (!i || !span_equal(wanted[i].key, wanted[i - 1].key))
            check_variable(check, &wanted[i]);
    return !inspector.reader.failed && buffer_ok(&inspector.wanted, error);
}
