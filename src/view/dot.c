/* model.dot: the model's diagram, for Graphviz to lay out. */
#include "base/escape.h"
#include "model/diagram/diagram.h"
#include "view/views.h"

#define LONGEST_TEXT 40
#define MOST_WEIGHTS_SHOWN 8

#define PLAIN_COLOR "#f3f4f6"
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
        return box->kind == BOX_LAYER   ? "#ede9fe"
               : box->kind == BOX_PLAIN ? PLAIN_COLOR
                                        : "#ffffff";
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

static void print_line(struct buffer *out, const char *start, struct span text, const char *end)
{
    if (!text.size)
        return;
    buffer_printf(out, "<br/>%s", start);
    print_text(out, text);
    buffer_add_text(out, end);
}

/* Weights with one shape share a line: "scale, shift [64]". */
static void print_weights(struct buffer *out, const struct box *box)
{
    size_t lines = 0;
    for (size_t i = 0; i < box->weight_count; i++) {
        const struct box_weight *weight = &box->weights[i];
        bool goes_on = i && weight->label.size && shape_equal(weight[-1].shape, weight->shape);
        if (!goes_on && lines++ == MOST_WEIGHTS_SHOWN) {
            buffer_printf(out, "<br/>and %zu more", box->weight_count - i);
            return;
        }
        size_t alike = 1;
        while (i + 1 < box->weight_count && span_equal(weight[alike].label, weight->label) &&
               shape_equal(weight[alike].shape, weight->shape)) {
            alike++;
            i++;
        }
        buffer_add_text(out, goes_on ? ", " : "<br/>");
        if (alike > 1)
            buffer_printf(out, "%zu &#215; ", alike);
        print_text(out, weight->label);
        if (i + 1 < box->weight_count && weight[alike].label.size &&
            shape_equal(weight[alike].shape, weight->shape))
            continue;
        buffer_add_char(out, ' ');
        shape_print(out, weight->shape);
    }
}

static void print_box(struct buffer *out, const struct box *box, size_t number)
{
    bool is_port = box->kind == BOX_INPUT || box->kind == BOX_OUTPUT;
    buffer_printf(out, "  n%zu [fillcolor=\"%s\"%s, label=<<b>", number, color_of(box),
                  is_port ? ", style=\"filled,bold\"" : "");
    print_text(out, box->title.size ? box->title : SPAN("-"));
    buffer_add_text(out, "</b>");
    print_line(out, FAINT, box->name, "</font>");
    print_weights(out, box);
    if (box->gates)
        buffer_printf(out, "<br/>gates %s", box->gates);
    if (!span_equal(box->activation, box->title))
        print_line(out, "<i>", box->activation, "</i>");
    print_line(out, is_port ? FAINT : FAINT "&#8594; ", box->type, "</font>");
    buffer_add_text(out, ">];\n");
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
