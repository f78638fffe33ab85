#include "model/graph/computation.h"

#include "base/interrupt.h"
#include "base/limits.h"
#include "model/graph/dialect.h"
#include "model/graph/letters.h"
#include "model/graph/literal.h"
#include "model/graph/traces.h"

#define MOST_INDENTS 40

/* A failure is left in the reader. */
struct printer {
    const struct signature *signature;
    const struct graph_dialect *dialect;
    struct node_reader nodes;
    struct buffer out;
    struct buffer text;
    struct span *vertex_texts; /* by number, since a function may be inlined many times */
    struct lettering call;
    struct lettering init; /* without a trace if nothing runs on loading */
    const struct lettering *now;
    uint32_t *components;     /* by the step of an input: one more than its number, if it is one */
    const struct span *names; /* by the call's resources */
    uint32_t *table_letters;  /* by the call's resources, then by the init op's */
    uint32_t table_count;
};

static void printer_free(struct printer *printer)
{
    node_reader_free(&printer->nodes);
    buffer_free(&printer->out);
    buffer_free(&printer->text);
}

static void print_vertex(struct printer *printer, const struct vertex *vertex, struct buffer *out)
{
    struct reader *reader = &printer->nodes.reader;
    const struct tensor *tensor = vertex->tensor;
    if (!tensor) {
        printer->dialect->print(&printer->nodes, vertex, out);
    } else if (vertex->is_named) {
        buffer_add_char(out, '@');
        print_word(out, tensor->key);
        print_type(out, tensor->dtype, tensor->shape);
    } else if (!reader->failed) {
        reader_require(reader, print_tensor(out, tensor, reader->error));
    }
}

/* A constant's value, a variable's type, or an op's attributes. */
static struct span node_text(struct printer *printer, const struct step *step)
{
    struct reader *reader = &printer->nodes.reader;
    struct span *kept = &printer->vertex_texts[step->vertex->number];
    if (kept->data)
        return *kept;
    printer->text.size = 0;
    print_vertex(printer, step->vertex, &printer->text);
    arena_reset(&printer->nodes.scratch);
    if (reader->failed || !reader_require(reader, buffer_ok(&printer->text, reader->error)))
        return SPAN("");
    struct span text = buffer_span(&printer->text);
    if (!reader_require(reader, arena_keep(&printer->nodes.arena, &text, reader->error)))
        return SPAN("");
    *kept = text;
    return text;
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
    bool is_iterator = own->step->vertex->traits->is_iterator;
    if (step->kind == STEP_VARIABLE) {
        buffer_add_char(out, '@');
        print_word(out, same ? printer->names[at] : step->name);
        buffer_add_span(out, node_text(printer, step));
    } else if (same && printer->names[at].size) {
        buffer_add_text(out, is_iterator ? "iterator @" : "table @");
        print_word(out, printer->names[at]);
    } else {
        if (!printer->table_letters[at])
            printer->table_letters[at] = ++printer->table_count;
        buffer_add_text(out, is_iterator ? "iterator " : "table ");
        print_letter(out, printer->table_letters[at]);
    }
}

static void print_output(struct printer *printer, const struct step *step, struct value value)
{
    struct buffer *out = &printer->out;
    struct span name = value.output ? span_of(value.output) : SPAN("");
    if (!name.size && step->kind == STEP_OP && printer->dialect->output_name)
        name = printer->dialect->output_name(step->vertex, &value.index);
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
        print_output(printer, step, value);
    }
}

static bool has_room(struct printer *printer)
{
    return !printer->nodes.reader.failed &&
           (printer->out.size <= LIMIT_COMPUTATION_BYTES ||
            reader_over_limit(&printer->nodes.reader, LIMIT_COMPUTATION_BYTES,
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
        if (i % 4096 == 0 && !printer->nodes.reader.failed)
            reader_require(&printer->nodes.reader, keep_going(printer->nodes.reader.error));
    }
}

static void print_position(struct printer *printer, enum side side,
                           const struct signature_tensor *tensor)
{
    if (tensor->position && printer->signature->sides[side].count > 1)
        buffer_printf(&printer->out, " position=%u", tensor->position - 1);
}

static void print_input(struct printer *printer, const struct signature_tensor *input)
{
    struct reader *reader = &printer->nodes.reader;
    struct buffer *out = &printer->out;
    buffer_add_text(out, "input $");
    print_word(out, input->key);
    print_type(out, input->dtype, input->shape);
    if (input->quantization && !reader->failed)
        reader_require(reader, print_quantization(out, input->quantization, reader->error));
    if (input->has_default)
        printer->dialect->print_default(&printer->nodes, printer->signature, input, out);
    print_position(printer, SIDE_INPUTS, input);
    buffer_add_char(out, '\n');
}

static void print_inputs(struct printer *printer)
{
    const struct signature *signature = printer->signature;
    size_t step = 1;
    for (size_t i = 0; i < signature->sides[SIDE_INPUTS].count; i++) {
        const struct signature_tensor *input = &signature->sides[SIDE_INPUTS].tensors[i];
        print_input(printer, input);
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
        print_position(printer, SIDE_OUTPUTS, output);
        buffer_add_char(&printer->out, '\n');
        results += component_count(output);
    }
}

/* Finds what runs on loading, and the names of variables and tables. */
static bool prepare_resources(struct printer *printer, struct error *error)
{
    const struct meta_graph *graph = printer->nodes.links->graph;
    struct arena *arena = &printer->nodes.arena;
    const struct trace *init = printer->dialect->loading(graph, error);
    if (!init || !letter_steps(&printer->init, init, &printer->call, arena, error))
        return false;
    size_t count = printer->call.resources.count + printer->init.resources.count;
    printer->table_letters = ARENA_NEW(arena, uint32_t, count, error);
    if (!printer->table_letters)
        return false;
    printer->names =
        printer->dialect->name_resources(graph, &printer->call.resources, arena, error);
    return printer->names;
}

static struct computation *print_computation(const struct signature *signature,
                                             const struct trace *trace, struct arena *arena,
                                             struct error *error)
{
    const struct links *links = trace->links;
    AUTO(printer_free)
    struct printer printer = {
        .signature = signature, .dialect = links->dialect, .nodes = node_reader_on(links, error)};
    struct arena *own = &printer.nodes.arena;
    struct computation *computation = ARENA_NEW(arena, struct computation, 1, error);
    printer.vertex_texts = ARENA_NEW(own, struct span, links->vertex_count, error);
    printer.components = ARENA_NEW(own, uint32_t, trace->count, error);
    if (!computation || !printer.vertex_texts || !printer.components)
        return NULL;
    if (!letter_steps(&printer.call, trace, NULL, own, error))
        return NULL;
    if (links->dialect->loading && !prepare_resources(&printer, error))
        return NULL;

    if (links->dialect->print_heading)
        links->dialect->print_heading(&printer.nodes, &printer.out);
    print_inputs(&printer);
    print_steps(&printer, &printer.call, printer.out.size ? "\n" : "");
    print_outputs(&printer);
    if (printer.init.trace)
        print_steps(&printer, &printer.init, "\non loading:\n");
    const struct span *text =
        has_room(&printer) ? arena_adopt_text(arena, &printer.out, error) : NULL;
    if (!text)
        return NULL;
    *computation = (struct computation){.text = *text, .unread = printer.nodes.unread};
    return computation;
}

static void *build_for_signature(const void *subject, struct arena *arena, struct error *error)
{
    const struct graph_signature *of = subject;
    const struct trace *trace = signature_trace(of, error);
    return trace ? print_computation(of->signature, trace, arena, error) : NULL;
}

static void *build_for_endpoints(const void *graph, struct arena *arena, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    const struct signature *signature = guessed_signature(graph, error);
    const struct trace *trace =
        signature ? trace_signature(graph, signature, &scratch, error) : NULL;
    return trace ? print_computation(signature, trace, arena, error) : NULL;
}

const struct computation *graph_computation(const struct meta_graph *graph,
                                            const struct signature *signature, struct error *error)
{
    if (!signature)
        return memo_get(graph->memo, build_for_endpoints, graph, error);
    const struct graph_signature *subject = graph_signature(graph, signature, error);
    return subject ? memo_get(graph->memo, build_for_signature, subject, error) : NULL;
}
