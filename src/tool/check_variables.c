#include "tool/check.h"

#include "base/escape.h"
#include "format/elements.h"
#include "format/fields.h"
#include "format/message.h"
#include "model/constants.h"
#include "model/name_index.h"
#include "saved_model.pb-c.h"

#define SAME_SAVE "check that both come from the same save"

struct wanted_variable {
    struct span key;
    uint32_t dtype; /* DTYPE_INVALID if the graph does not say */
};

struct inspector {
    const struct model *model;
    const struct meta_graph *graph;
    const struct graph_nodes *nodes;
    struct problems *problems;
    struct reader reader;
    struct arena scratch;
    struct span saver_scope; /* such as "save_1/" */
    struct buffer wanted;    /* what restoring would read */
};

static void inspector_free(struct inspector *inspector)
{
    reader_free(&inspector->reader);
    arena_free(&inspector->scratch);
    buffer_free(&inspector->wanted);
}

static bool is_restore(const struct graph_node *node)
{
    return span_among(node->op->name,
                      (const char *[]){"Restore", "RestoreSlice", "RestoreV2", NULL});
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
    struct wire proto = constant_value(constant, reader);
    struct shape shape;
    struct elements keys;
    uint64_t count;
    if (wire_find_varint(proto, TENSOR_DTYPE) != DTYPE_STRING ||
        !shape_from_wire(&shape, wire_find(proto, TENSOR_SHAPE), &inspector->scratch) ||
        !shape_elements(shape, &count) ||
        !reader_require(reader, elements_in_proto(&keys, wire_region(proto), dtype_of(DTYPE_STRING),
                                                  count, &inspector->scratch, reader->error)))
        return;
    const Tf__AttrList *dtypes =
        message_unpack(wire_find(node_attribute(restore, "dtypes", reader), ATTR_LIST),
                       &tf__attr_list__descriptor, &inspector->scratch);
    struct element_cursor cursor;
    struct region key;
    for (uint64_t i = 0; i < keys.count && (i || elements_seek(&keys, reader, 0, &cursor)) &&
                         elements_next_string(&keys, reader, &cursor, &key);
         i++)
        want(inspector, wire_name(wire_on(reader, key)),
             dtypes && i < dtypes->n_type ? dtype_base((uint32_t)dtypes->type[i]) : DTYPE_INVALID);
}

/* A saver may store variables under any keys, or only some of them, so its restore ops tell best.
 * Their second input is a constant with the keys, which is made just before them. */
static void want_restored_keys(struct inspector *inspector)
{
    const struct graph_node *nodes = inspector->nodes->nodes;
    for (size_t i = 0; i < inspector->nodes->count; i++) {
        bool is_savers = nodes[i].body
                             ? node_is_in_saver_function(inspector->nodes, &nodes[i])
                             : span_equal(span_head(nodes[i].name, inspector->saver_scope.size),
                                          inspector->saver_scope);
        struct wire message = node_message(&nodes[i], &inspector->reader);
        struct wire input;
        if (!is_restore(&nodes[i]) || !is_savers || !wire_next_body(&message, NODE_INPUT, &input) ||
            !wire_next_body(&message, NODE_INPUT, &input))
            continue;
        struct span name = node_of_input(wire_name(input));
        for (size_t j = i; j-- > 0 && i - j <= 8;) {
            if (nodes[j].body == nodes[i].body && span_equal(nodes[j].name, name)) {
                want_strings_of(inspector, &nodes[j], &nodes[i]);
                break;
            }
        }
    }
}

static void want_declared_variables(struct inspector *inspector)
{
    struct wire list =
        meta_graph_collection(inspector->graph, "variables", COLLECTION_BYTES, &inspector->reader);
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

static void check_variable(struct inspector *inspector, const struct wanted_variable *wanted)
{
    const struct tensor_set *set = &inspector->model->checkpoint;
    const struct tensor *tensor = tensor_find(set, wanted->key);
    const char *graph = inspector->model->location.graph;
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
    problems_add(inspector->problems,
                 (struct problem){SEVERITY_ERROR, tensor ? "wrong_dtype" : "missing_variable",
                                  set->path, show(path).text, text.message});
}

static void compare_with_checkpoint(struct inspector *inspector)
{
    const struct tensor_set *set = &inspector->model->checkpoint;
    const Tf__Saver *saver =
        message_unpack_flat(wire_on(&inspector->reader, inspector->graph->saver),
                            &tf__saver__descriptor, &inspector->scratch);
    if (!saver || !inspector->graph->saver.size || !set->path || set->incomplete)
        return;
    struct span restore = span_of_bytes(saver->restore_op_name);
    inspector->saver_scope = span_head(restore, restore.size - span_after_last(restore, '/').size);
    want_restored_keys(inspector);
    if (!inspector->wanted.size)
        want_declared_variables(inspector);

    struct wanted_variable *wanted = BUFFER_ITEMS(&inspector->wanted, struct wanted_variable);
    size_t count = BUFFER_COUNT(&inspector->wanted, struct wanted_variable);
    sort_items(wanted, count, sizeof *wanted, span_order);
    for (size_t i = 0; i < count && !inspector->reader.failed; i++)
        if (!i || !span_equal(wanted[i].key, wanted[i - 1].key))
            check_variable(inspector, &wanted[i]);
}

bool check_variables(const struct model *model, const struct meta_graph *graph,
                     const struct graph_nodes *nodes, struct problems *problems,
                     struct error *error)
{
    AUTO(inspector_free)
    struct inspector inspector = {model, graph, nodes, problems, reader_on(nodes->source, error)};
    compare_with_checkpoint(&inspector);
    return inspector.reader.failed ? problems_absorb(problems, model->location.graph, error)
                                   : buffer_ok(&inspector.wanted, error);
}
