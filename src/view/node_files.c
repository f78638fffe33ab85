/* ops.tsv, nodes.tsv, each node's .pbtxt and each function's arguments.tsv. */
#include "base/escape.h"
#include "format/fields.h"
#include "format/message.h"
#include "format/text_printer.h"
#include "graph.pb-c.h"
#include "model/nodes.h"
#include "view/tsv.h"
#include "view/views.h"

static bool render_ops(const struct subject *subject, struct buffer *out, struct error *error)
{
    const struct graph_nodes *nodes = graph_nodes_whole(subject->graph, error);
    buffer_add_text(out, "op\tcount\n");
    for (size_t i = 0; nodes && i < nodes->op_count; i++) {
        tsv_name(out, nodes->ops[i]->name);
        tsv_number(out, nodes->ops[i]->count);
        tsv_end_row(out);
    }
    return nodes;
}

const struct view ops_table_view = {.render = render_ops, .is_costly = true};

struct table_writer {
    const struct graph_nodes *nodes;
    struct reader reader;
    struct buffer row;
};

static void table_free(struct table_writer *table)
{
    reader_free(&table->reader);
    buffer_free(&table->row);
}

static bool table_start(struct table_writer *table, const struct meta_graph *graph,
                        struct error *error)
{
    table->reader = reader_on(graph->graph.source, error);
    table->nodes = graph_nodes_whole(graph, error);
    return table->nodes;
}

static bool put_row(void *context, struct row_cursor *cursor, struct window *window,
                    struct error *error)
{
    struct table_writer *table = context;
    struct buffer *row = &table->row;
    if (cursor->row++ == 0) {
        window_put(window, SPAN("function\tname\top\tinputs\tdevice\n"));
        return true;
    }
    const struct graph_node *node = &table->nodes->nodes[cursor->row - 2];
    tsv_name(row, node_function(table->nodes, node));
    tsv_name(row, node->name);
    tsv_name(row, node->op->name);
    struct wire message = node_message(node, &table->reader);
    struct wire device = {&table->reader};
    size_t inputs = 0;
    for (struct field field; wire_next(&message, &field);) {
        if (field.tag == BYTES_TAG(NODE_DEVICE))
            device = field.body;
        if (field.tag != BYTES_TAG(NODE_INPUT))
            continue;
        buffer_add_text(row, inputs++ ? "," : "");
        escape(row, wire_name(field.body), ESCAPE_NAME);
        if (!window_flush(window, row, error))
            return false;
    }
    tsv_plain(row, inputs ? "" : "-");
    tsv_name(row, wire_name(device));
    tsv_end_row(row);
    return !table->reader.failed && window_flush(window, row, error);
}

static void *measure_table(const void *graph, struct arena *arena, struct error *error)
{
    AUTO(table_free) struct table_writer table = {0};
    return table_start(&table, graph, error)
               ? rows_measure(table.nodes->count + 1, put_row, &table, arena, error)
               : NULL;
}

static bool table_size(const struct subject *subject, uint64_t *size, struct error *error)
{
    return rows_size(memo_get(subject->graph->memo, measure_table, subject->graph, error), size);
}

static bool table_read(const struct subject *subject, struct window window, struct error *error)
{
    AUTO(table_free) struct table_writer table = {0};
    const struct rows *rows = memo_get(subject->graph->memo, measure_table, subject->graph, error);
    return rows && table_start(&table, subject->graph, error) &&
           rows_read(rows, put_row, &table, window, error);
}

const struct view nodes_table_view = {.size = table_size, .read = table_read, .is_costly = true};

static bool render_node(const struct subject *subject, struct buffer *out, struct error *error)
{
    AUTO(reader_free) struct reader reader = reader_on(subject->graph->graph.source, error);
    return text_print(out, node_message(subject->node, &reader), &tf__node__descriptor);
}

const struct view node_view = {.render = render_node};

static void print_arguments(struct buffer *out, const char *kind, Tf__Argument **arguments,
                            size_t count)
{
    for (size_t i = 0; i < count; i++) {
        tsv_plain(out, kind);
        tsv_name(out, span_of_bytes(arguments[i]->name));
        /* Without a type of its own, an argument takes that of an attribute at each call. */
        tsv_plain(out, arguments[i]->type ? dtype_name((uint32_t)arguments[i]->type).text : "-");
        tsv_end_row(out);
    }
}

static bool render_arguments(const struct subject *subject, struct buffer *out, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    AUTO(reader_free) struct reader reader = reader_on(subject->graph->graph.source, error);
    const Tf__FunctionSignature *signature =
        message_unpack_flat(wire_on(&reader, subject->function->signature),
                            &tf__function_signature__descriptor, &scratch);
    if (!signature)
        return false;
    buffer_add_text(out, "kind\tname\tdtype\n");
    print_arguments(out, "input", signature->input_arg, signature->n_input_arg);
    print_arguments(out, "output", signature->output_arg, signature->n_output_arg);
    return true;
}

const struct view arguments_view = {.render = render_arguments};
