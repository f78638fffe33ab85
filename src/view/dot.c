/* model.dot: the model's diagram, for Graphviz to lay out. */
#include "base/escape.h"
#include "model/diagram/diagram.h"
#include "view/views.h"

#include <ctype.h>

#define LONGEST_TEXT 40
#define MOST_WEIGHT_ROWS 8
#define MOST_LABELS_IN_ROW 4

#define ROW "<tr><td>"
#define ROW_END "</td></tr>"
#define FAINT "<font color=\"#6b7280\" point-size=\"9\">"

static const char *color_of(const struct box *box)
{
    switch (box->op) {
    case LAYER_DENSE:
        return "#dbeafe";
    case LAYER_CONV:
    case LAYER_DEPTHWISE_CONV:
    case LAYER_CONV_TRANSPOSE:
        return "#cffafe";
    case LAYER_EMBEDDING:
        return "#fce7f3";
    case LAYER_BATCH_NORM:
    case LAYER_NORM:
        return "#fef9c3";
    case LAYER_LSTM:
    case LAYER_GRU:
    case LAYER_RNN:
        return "#dcfce7";
    case LAYER_ATTENTION:
        return "#ffedd5";
    default:
        return box->kind == BOX_LAYER ? "#ede9fe" : box->kind == BOX_PLAIN ? "#f3f4f6" : "#ffffff";
    }
}

/* The end of a long name says the most. Graphviz reads a backslash as the start of an escape even
 * in these labels, and ESCAPE_XML doubles it. */
static void print_text(struct buffer *out, struct span text)
{
    if (text.size > LONGEST_TEXT) {
        buffer_add_text(out, "...");
        text = span_from(text, cut_between_characters(text, text.size - LONGEST_TEXT));
    }
    escape(out, text, ESCAPE_XML);
}

static void print_row(struct buffer *out, const char *start, struct span text, const char *end)
{
    if (!text.size)
        return;
    buffer_printf(out, ROW "%s", start);
    print_text(out, text);
    buffer_printf(out, "%s" ROW_END, end);
}

/* Appends the weights from that one on that have its shape, as "scale, shift [64]" or as
 * "4 x kernel [8,6]". Returns the number of the next. */
static size_t print_weight_row(struct buffer *out, const struct box *box, size_t first)
{
    const struct box_weight *weights = box->weights;
    size_t next = first;
    buffer_add_text(out, ROW);
    for (size_t labels = 0; labels < MOST_LABELS_IN_ROW && next < box->weight_count &&
                            shape_equal(weights[next].shape, weights[first].shape);
         labels++) {
        size_t start = next;
        while (next < box->weight_count && span_equal(weights[next].label, weights[start].label) &&
               shape_equal(weights[next].shape, weights[first].shape))
            next++;
        buffer_add_text(out, labels ? ", " : "");
        if (next - start > 1)
            buffer_printf(out, "%zu &#215; ", next - start);
        print_text(out, weights[start].label);
    }
    buffer_add_char(out, ' ');
    shape_print(out, weights[first].shape);
    buffer_add_text(out, ROW_END);
    return next;
}

static void print_weights(struct buffer *out, const struct box *box)
{
    size_t next = 0;
    for (size_t rows = 0; rows < MOST_WEIGHT_ROWS && next < box->weight_count; rows++)
        next = print_weight_row(out, box, next);
    if (next < box->weight_count)
        buffer_printf(out, ROW "and %zu more" ROW_END, box->weight_count - next);
}

/* The formats spell it "Relu", "ReLU" and "RELU". */
static void print_activation(struct buffer *out, struct span activation)
{
    char lower[LONGEST_TEXT];
    size_t size = cut_between_characters(activation, sizeof lower);
    for (size_t i = 0; i < size; i++)
        lower[i] = (char)tolower((uint8_t)activation.data[i]);
    print_row(out, "<i>", (struct span){.data = lower, .size = size}, "</i>");
}

static void print_box(struct buffer *out, const struct box *box, size_t number)
{
    bool is_port = box->kind == BOX_INPUT || box->kind == BOX_OUTPUT;
    buffer_printf(out,
                  "  n%zu [fillcolor=\"%s\"%s, label=<<table border=\"0\" cellspacing=\"0\" "
                  "cellpadding=\"0\">",
                  number, color_of(box),
                  is_port || box->gives_output ? ", style=\"filled,bold\"" : "");
    print_row(out, "<b>", box->title.size ? box->title : SPAN("-"), "</b>");
    print_row(out, FAINT, box->name, "</font>");
    print_weights(out, box);
    if (box->gates)
        buffer_printf(out, ROW "gates %s" ROW_END, box->gates);
    if (!span_equal(box->activation, box->title))
        print_activation(out, box->activation);
    print_row(out, is_port ? FAINT : FAINT "&#8594; ", box->type, "</font>");
    buffer_add_text(out, "</table>>];\n");
}

static void *build_text(const void *model, struct arena *arena, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    AUTO(buffer_free) struct buffer out = {0};
    const struct diagram *diagram = model_diagram(model, &scratch, error);
    if (!diagram)
        return NULL;
    buffer_add_text(
        &out,
        "digraph model {\n"
        "  graph [nodesep=0.25, ranksep=0.22];\n"
        "  node [shape=box, style=\"filled,rounded\", color=\"#6b7280\", fontname=\"Helvetica\", "
        "fontsize=10, height=0.25, margin=\"0.12,0.04\"];\n"
        "  edge [color=\"#6b7280\", arrowsize=0.6];\n");
    for (size_t i = 0; i < diagram->box_count; i++)
        print_box(&out, &diagram->boxes[i], i);
    for (size_t i = 0; i < diagram->arrow_count; i++)
        buffer_printf(&out, "  n%u -> n%u;\n", diagram->arrows[i].from, diagram->arrows[i].to);
    buffer_add_text(&out, "}\n");
    return arena_adopt_text(arena, &out, error);
}

static bool exists(const struct subject *subject)
{
    return has_diagram(subject->model);
}

static bool dot_size(const struct subject *subject, uint64_t *size, struct error *error)
{
    const struct span *text = memo_get(subject->model->memo, build_text, subject->model, error);
    *size = text ? text->size : 0;
    return text;
}

static bool dot_read(const struct subject *subject, struct window window, struct error *error)
{
    const struct span *text = memo_get(subject->model->memo, build_text, subject->model, error);
    if (text)
        window_put(&window, *text);
    return text;
}

const struct view dot_view = {
    .exists = exists, .size = dot_size, .read = dot_read, .is_costly = true};
