#include "formats/tensorflow/graph/computation.h"

#include "base/interrupt.h"
#include "base/limits.h"
#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/graph/constants.h"
#include "formats/tensorflow/graph/endpoints.h"
#include "formats/tensorflow/graph/letters.h"
#include "formats/tensorflow/graph/literal.h"
#include "formats/tensorflow/graph/node_types.h"
#include "formats/tensorflow/graph/resource_names.h"
#include "formats/tensorflow/graph/signature.h"
#include "formats/tensorflow/graph/traces.h"

#define MOST_INDENTS 40

/* A failure is left in the reader. */
struct printer {
    const struct meta_graph *graph;
    const struct signature *signature;
    struct reader reader;
    struct buffer out;
    struct buffer attributes;
    struct buffer text;
    struct arena arena;
    struct arena scratch;
    struct span *node_texts; /* by node, since a function may be inlined many times */
    struct lettering call;
    struct lettering init;
    const struct lettering *now;
    uint32_t *components;     /* by the step of an input: one more than its number, if it is one */
    const struct span *names; /* by the call's resources */
    uint32_t *table_letters;  /* by the call's resources, then by the init op's */
    uint32_t table_count;
};

static void printer_free(struct printer *printer)
{
    reader_free(&printer->reader);
    buffer_free(&printer->out);
    buffer_free(&printer->attributes);
    buffer_free(&printer->text);
    arena_free(&printer->arena);
    arena_free(&printer->scratch);
}

static void print_type(struct buffer *out, uint32_t dtype, struct shape shape)
{
    buffer_printf(out, " %s", dtype ? dtype_name(dtype).text : "");
    if (shape.rank == RANK_UNKNOWN)
        buffer_add_text(out, "[...]");
    else
        shape_print(out, shape);
}

struct attribute {
    struct span key;
    struct wire value;
};

/* These hold generated names, or what TensorFlow has inferred or only uses as a hint. */
static bool is_incidental(const struct vertex *vertex, struct span key)
{
    static const char *const keys[] = {
        "config_proto",          "container",  "debug_name", "frame_name",
        "shared_name",           "stack_name", "token",      "tensor_array_name",
        "use_node_name_sharing", NULL};
    for (uint32_t i = 0; i < MIN(vertex->block_count, 8); i++)
        if (span_equal(key, vertex->blocks[i].label))
            return true;
    if (vertex->block_count && (span_is(key, "output_shapes") || span_is(key, "Tout")))
        return true;
    return span_starts_with(key, "_") || span_among(key, keys) ||
           (span_is(key, "metadata") && span_contains(vertex->node->op->name, "Dataset"));
}

static void print_attributes(struct printer *printer, struct buffer *out,
                             const struct vertex *vertex)
{
    struct reader *reader = &printer->reader;
    struct wire message = node_message(vertex->node, reader);
    for (struct wire entry; wire_next_body(&message, NODE_ATTR, &entry);) {
        struct attribute attribute = {
            wire_keep_name(wire_find(entry, ENTRY_KEY), &printer->scratch),
            wire_find(entry, ENTRY_VALUE)};
        if (!is_incidental(vertex, attribute.key))
            BUFFER_PUSH(&printer->attributes, attribute);
    }
    size_t count = 0;
    const struct attribute *attributes = reader->failed
                                             ? NULL
                                             : map_settle(&printer->attributes, sizeof *attributes,
                                                          &count, &printer->scratch, reader->error);
    for (size_t i = 0; reader_require(reader, attributes) && i < count; i++) {
        size_t start = out->size;
        buffer_add_char(out, ' ');
        print_word(out, attributes[i].key);
        buffer_add_char(out, '=');
        print_attribute_literal(out, attributes[i].value, &printer->scratch);
        if (vertex->stock && is_usual_attribute(vertex->stock, attributes[i].key,
                                                span_from(buffer_span(out), start + 1)))
            out->size = start;
    }
}

/* A constant's value, a variable's type, or an op's attributes. */
static struct span node_text(struct printer *printer, const struct step *step)
{
    struct reader *reader = &printer->reader;
    const struct graph_nodes *nodes = printer->now->trace->links->nodes;
    const struct graph_node *node = step->vertex->node;
    struct span *kept = &printer->node_texts[node - nodes->nodes];
    struct buffer *text = &printer->text;
    if (kept->data)
        return *kept;
    text->size = 0;
    if (step->kind == STEP_CONSTANT &&
        reader_require(reader, constant_is_whole(printer->graph, node, reader)))
        print_tensor_literal(text, constant_value(node, reader), &printer->scratch);
    else if (step->kind == STEP_VARIABLE)
        print_type(text, node_dtype(node, reader),
                   node_shape(nodes, node, reader, &printer->scratch));
    else
        print_attributes(printer, text, step->vertex);
    arena_reset(&printer->scratch);
    struct span made = buffer_span(text);
    if (reader->failed ||
        !reader_require(reader, buffer_ok(text, reader->error) &&
                                    arena_keep(&printer->arena, &made, reader->error)))
        return SPAN("");
    return *kept = made;
}

static void print_resource(struct printer *printer, uint32_t number)
{
    struct buffer *out = &printer->out;
    const struct step *step = &printer->now->trace->steps[number];
    const struct resources *called = &printer->call.resources;
    const struct resource *own = printer->now->resources.of_step[number];
    const struct resource *same = resources_find(called, own);
    size_t at = same ? (size_t)(same - called->items)
                     : called->count + (size_t)(own - printer->init.resources.items);
    if (step->kind == STEP_VARIABLE) {
        buffer_add_char(out, '@');
        print_word(out, same ? printer->names[at] : step->name);
        buffer_add_span(out, node_text(printer, step));
    } else if (same && printer->names[at].size) {
        buffer_add_text(out, is_iterator(own) ? "iterator @" : "table @");
        print_word(out, printer->names[at]);
    } else {
        if (!printer->table_letters[at])
            printer->table_letters[at] = ++printer->table_count;
        buffer_add_text(out, is_iterator(own) ? "iterator " : "table ");
        print_letter(out, printer->table_letters[at]);
    }
}

static void print_output(struct buffer *out, const struct step *step, struct value value)
{
    struct span name = value.output ? span_of(value.output) : SPAN("");
    if (!name.size && step->kind == STEP_OP && step->vertex->stock)
        name = stock_output_name(step->vertex->stock, &value.index);
    if (name.size) {
        buffer_add_char(out, '.');
        print_word(out, name);
    }
    if (value.index) {
        buffer_add_char(out, '.');
        buffer_add_decimal(out, value.index);
    }
}

static void print_value(struct printer *printer, struct value value)
{
    struct buffer *out = &printer->out;
    value = shown_value(printer->now, value);
    const struct step *step = &printer->now->trace->steps[value.step];
    switch (step->kind) {
    case STEP_NOTHING:
        buffer_add_text(out, "nothing");
        break;
    case STEP_INPUT:
        buffer_add_char(out, '$');
        print_word(out, step->name);
        if (printer->components[value.step])
            buffer_printf(out, "[%u]", printer->components[value.step] - 1);
        break;
    case STEP_ASSET:
    case STEP_PLACEHOLDER:
        buffer_add_text(out, step->kind == STEP_ASSET ? "asset " : "unfed ");
        print_word(out, step->kind == STEP_ASSET ? step->name : step->vertex->node->name);
        break;
    case STEP_CONSTANT:
        buffer_add_span(out, node_text(printer, step));
        break;
    case STEP_VARIABLE:
    case STEP_TABLE:
        print_resource(printer, value.step);
        break;
    default:
        print_letter(out, printer->now->letter[value.step]);
        print_output(out, step, value);
    }
}

static bool has_room(struct printer *printer)
{
    return !printer->reader.failed && (printer->out.size <= LIMIT_COMPUTATION_BYTES ||
                                       reader_over_limit(&printer->reader, LIMIT_COMPUTATION_BYTES,
                                                         "bytes of computation.txt"));
}

static void print_values(struct printer *printer, const struct value *values, size_t count)
{
    for (size_t i = 0; i < count && has_room(printer); i++) {
        buffer_add_text(&printer->out, i ? ", " : "");
        print_value(printer, values[i]);
    }
}

static void print_block_header(struct printer *printer, size_t number)
{
    const struct trace *trace = printer->now->trace;
    size_t i = number + 1;
    print_word(&printer->out, trace->steps[number].name);
    for (; trace->steps[i].kind == STEP_PARAMETER; i++) {
        buffer_add_text(&printer->out, i == number + 1 ? "(" : ", ");
        print_letter(&printer->out, printer->now->letter[i]);
    }
    buffer_add_text(&printer->out, i == number + 1 ? ":" : "):");
}

static void print_step(struct printer *printer, size_t number, uint32_t indent)
{
    struct buffer *out = &printer->out;
    const struct step *step = &printer->now->trace->steps[number];
    buffer_add_repeated(out, ' ', 2 * (size_t)MIN(indent + step->depth, MOST_INDENTS));
    if (step->kind == STEP_BLOCK) {
        print_block_header(printer, number);
    } else if (step->kind == STEP_YIELD) {
        buffer_add_text(out, step->input_count ? "yield " : "yield");
        print_values(printer, step->inputs, step->input_count);
    } else {
        print_letter(out, printer->now->letter[number]);
        buffer_add_text(out, printer->now->letter[number] ? " = " : "");
        print_word(out, step->kind == STEP_OP ? step_op(step) : SPAN("recurse"));
        buffer_add_char(out, '(');
        print_values(printer, step->inputs, shown_inputs(step));
        buffer_add_char(out, ')');
        if (step->kind == STEP_OP)
            buffer_add_span(out, node_text(printer, step));
    }
    buffer_add_char(out, '\n');
}

/* The heading comes before the first line, if there is one. */
static void print_steps(struct printer *printer, const struct lettering *lettering,
                        const char *heading)
{
    uint32_t indent = lettering == &printer->init;
    printer->now = lettering;
    for (size_t i = 0; i < lettering->trace->count && has_room(printer); i++) {
        enum step_kind kind = lettering->trace->steps[i].kind;
        if (lettering->is_shown[i] && kind >= STEP_OP && kind != STEP_PARAMETER) {
            buffer_add_text(&printer->out, heading);
            heading = "";
            print_step(printer, i, indent);
        }
        if (i % 4096 == 0 && !printer->reader.failed)
            reader_require(&printer->reader, keep_going(printer->reader.error));
    }
}

/* The signature's entries that give its inputs default values, by key. */
static const struct attribute *list_defaults(struct printer *printer, size_t *count)
{
    struct reader *reader = &printer->reader;
    struct wire graph = wire_on(reader, tf_graph_of(printer->graph)->whole);
    struct wire signature = {reader};
    for (struct wire entry; wire_next_body(&graph, META_GRAPH_SIGNATURE, &entry);)
        if (span_equal(wire_name(wire_find(entry, ENTRY_KEY)), printer->signature->key))
            signature = wire_find(entry, ENTRY_VALUE);
    for (struct wire entry; wire_next_body(&signature, SIGNATURE_DEFAULT, &entry);) {
        struct attribute fallback = {wire_keep_name(wire_find(entry, ENTRY_KEY), &printer->arena),
                                     wire_find(entry, ENTRY_VALUE)};
        BUFFER_PUSH(&printer->attributes, fallback);
    }
    const struct attribute *defaults = reader->failed
                                           ? NULL
                                           : map_settle(&printer->attributes, sizeof *defaults,
                                                        count, &printer->arena, reader->error);
    reader_require(reader, defaults);
    return defaults;
}

static void print_inputs(struct printer *printer)
{
    const struct signature *signature = printer->signature;
    const struct attribute *defaults = NULL;
    size_t default_count = 0;
    size_t step = 1;
    for (size_t i = 0; i < signature->sides[SIDE_INPUTS].count; i++) {
        const struct signature_tensor *input = &signature->sides[SIDE_INPUTS].tensors[i];
        buffer_add_text(&printer->out, "input $");
        print_word(&printer->out, input->key);
        print_type(&printer->out, input->dtype, input->shape);
        if (input->has_default && !defaults)
            defaults = list_defaults(printer, &default_count);
        const struct attribute *fallback =
            defaults ? span_search(input->key, defaults, default_count, sizeof *defaults) : NULL;
        if (fallback) {
            buffer_add_text(&printer->out, " = ");
            print_tensor_literal(&printer->out, fallback->value, &printer->scratch);
        }
        buffer_add_char(&printer->out, '\n');
        for (uint32_t n = 0; n < component_count(input); n++)
            printer->components[step++] = input->has_components ? n + 1 : 0;
    }
}

static void print_outputs(struct printer *printer)
{
    const struct signature *signature = printer->signature;
    const struct value *results = printer->call.trace->results;
    for (size_t i = 0; i < signature->sides[SIDE_OUTPUTS].count; i++) {
        const struct signature_tensor *output = &signature->sides[SIDE_OUTPUTS].tensors[i];
        buffer_add_text(&printer->out, i || !printer->out.size ? "output " : "\noutput ");
        print_word(&printer->out, output->key);
        buffer_add_text(&printer->out, " = ");
        print_values(printer, results, component_count(output));
        buffer_add_char(&printer->out, '\n');
        results += component_count(output);
    }
}

static struct span *print_computation(const struct meta_graph *graph,
                                      const struct signature *signature, const struct trace *trace,
                                      struct arena *arena, struct error *error)
{
    const struct trace *init = trace ? init_trace(graph, error) : NULL;
    if (!init)
        return NULL;
    const struct graph_nodes *nodes = trace->links->nodes;
    AUTO(printer_free) struct printer printer = {graph, signature, reader_on(nodes->source, error)};
    struct arena *own = &printer.arena;
    if (!letter_steps(&printer.call, trace, NULL, own, error) ||
        !letter_steps(&printer.init, init, &printer.call, own, error) ||
        !(printer.names = name_resources(graph, &printer.call.resources, own, error)) ||
        !(printer.node_texts = ARENA_NEW(own, struct span, nodes->count, error)) ||
        !(printer.components = ARENA_NEW(own, uint32_t, trace->count, error)) ||
        !(printer.table_letters = ARENA_NEW(
              own, uint32_t, printer.call.resources.count + printer.init.resources.count, error)))
        return NULL;
    print_inputs(&printer);
    print_steps(&printer, &printer.call, printer.out.size ? "\n" : "");
    print_outputs(&printer);
    print_steps(&printer, &printer.init, "\non loading:\n");
    return has_room(&printer) ? arena_adopt_text(arena, &printer.out, error) : NULL;
}

static void *build_for_signature(const void *subject, struct arena *arena, struct error *error)
{
    const struct graph_signature *of = subject;
    return print_computation(of->graph, of->signature, signature_trace(of, error), arena, error);
}

static void *build_for_endpoints(const void *graph, struct arena *arena, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct signature signature;
    if (!signature_of_endpoints(&signature, graph, &scratch, error))
        return NULL;
    return print_computation(graph, &signature, trace_signature(graph, &signature, &scratch, error),
                             arena, error);
}

const struct span *graph_computation(const struct meta_graph *graph,
                                     const struct signature *signature, struct error *error)
{
    if (!signature)
        return memo_get(graph->memo, build_for_endpoints, graph, error);
    const struct graph_signature *subject = graph_signature(graph, signature, error);
    return subject ? memo_get(graph->memo, build_for_signature, subject, error) : NULL;
}
