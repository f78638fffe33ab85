/* ops.tsv, nodes.tsv, endpoints.tsv, each node's .pbtxt and each function's arguments.tsv. */
#include "base/escape.h"
#include "model/graph/nodes.h"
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
    const struct meta_graph *graph;
    const struct graph_nodes *nodes;
    struct reader reader;
    struct buffer row;
    struct window *window;
    size_t inputs; /* in the row so far */
};

static void table_free(struct table_writer *table)
{
    reader_free(&table->reader);
    buffer_free(&table->row);
}

static bool table_start(struct table_writer *table, const struct meta_graph *graph,
                        struct error *error)
{
    table->graph = graph;
    table->nodes = graph_nodes_whole(graph, error);
    if (table->nodes)
        table->reader = reader_on(table->nodes->source, error);
    return table->nodes;
}

static bool put_input(void *context, struct span input)
{
    struct table_writer *table = context;
    buffer_add_text(&table->row, table->inputs++ ? "," : "");
    if (input.size)
        escape(&table->row, input, ESCAPE_NAME);
    else
        buffer_add_char(&table->row, '-');
    return reader_require(&table->reader,
                          window_flush(table->window, &table->row, table->reader.error));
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
    const struct graph_reader *format = table->graph->reader;
    table->window = window;
    table->inputs = 0;
    format->inputs(table->graph, node, &table->reader, put_input, table);
    tsv_plain(row, table->inputs ? "" : "-");
    tsv_name(row, format->device ? format->device(node, &table->reader) : SPAN(""));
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
    return subject->graph->reader->print_node(subject->graph, subject->node, out, error);
}

const struct view node_view = {.render = render_node};

static void tsv_dtype(struct buffer *row, uint32_t dtype)
{
    tsv_plain(row, dtype ? dtype_name(dtype).text : "-");
}

static bool render_arguments(const struct subject *subject, struct buffer *out, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    AUTO(buffer_free) struct buffer found = {0};
    const struct meta_graph *graph = subject->graph;
    if (!graph->reader->arguments(graph, subject->function, &found, &scratch, error))
        return false;
    buffer_add_text(out, "kind\tname\tdtype\n");
    for (size_t i = 0; i < BUFFER_COUNT(&found, struct endpoint); i++) {
        const struct endpoint *argument = &BUFFER_ITEMS(&found, struct endpoint)[i];
        tsv_plain(out, argument->kind);
        tsv_name(out, argument->name);
        tsv_dtype(out, argument->dtype);
        tsv_end_row(out);
    }
    return buffer_ok(&found, error);
}

const struct view arguments_view = {.render = render_arguments};

static bool print_endpoints(const struct meta_graph *graph, struct buffer *out, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    AUTO(buffer_free) struct buffer found = {0};
    if (!graph->reader->endpoints(graph, &found, &scratch, error))
        return false;
    buffer_add_text(out, "kind\tname\top\tdtype\tshape\n");
    for (size_t i = 0; i < BUFFER_COUNT(&found, struct endpoint); i++) {
        const struct endpoint *endpoint = &BUFFER_ITEMS(&found, struct endpoint)[i];
        tsv_plain(out, endpoint->kind);
        tsv_name(out, endpoint->name);
        tsv_name(out, endpoint->op);
        tsv_dtype(out, endpoint->dtype);
        tsv_shape(out, endpoint->shape);
        tsv_end_row(out);
    }
    return buffer_ok(&found, error);
}

static void *build_endpoints(const void *graph, struct arena *arena, struct error *error)
{
    AUTO(buffer_free) struct buffer out = {0};
    return print_endpoints(graph, &out, error) ? arena_adopt_text(arena, &out, error) : NULL;
}

static bool render_endpoints(const struct subject *subject, struct buffer *out, struct error *error)
{
    const struct span *table =
        memo_get(subject->graph->memo, build_endpoints, subject->graph, error);
    if (table)
        buffer_add_span(out, *table);
    return table;
}

const struct view endpoints_view = {.render = render_endpoints, .is_costly = true};
