/* summary.txt and problems.txt, for people. */
#include "base/escape.h"
#include "view/summary.h"
#include "view/views.h"

#include <inttypes.h>

#define MOST_PROBLEMS_SHOWN 10
#define WIDEST_ALIGNED_NAME 40

static const char *describe_format(const struct model *model)
{
    static const char *const names[] = {
        [FORMAT_CHECKPOINT] = "checkpoint",
        [FORMAT_V1_CHECKPOINT] = "V1 checkpoint",
        [FORMAT_SAVED_MODEL] = "SavedModel",
        [FORMAT_HUB_MODULE] = "TF Hub module",
        [FORMAT_SESSION_BUNDLE] = "session bundle",
        [FORMAT_META_GRAPH] = "MetaGraphDef",
        [FORMAT_GRAPH] = "GraphDef",
    };
    return names[model->format];
}

static void print_line(struct buffer *out, const char *label, struct span value)
{
    buffer_printf(out, "%-13s", label);
    escape(out, value, ESCAPE_TERMINAL);
    buffer_add_char(out, '\n');
}

struct grouped {
    char text[32];
};

/* 1,234,567 */
static struct grouped group_digits(uint64_t number)
{
    struct grouped grouped;
    char *start = grouped.text + sizeof grouped.text;
    *--start = '\0';
    for (int digit = 0; number || !digit; digit++, number /= 10) {
        if (digit && digit % 3 == 0)
            *--start = ',';
        *--start = (char)('0' + number % 10);
    }
    memmove(grouped.text, start, strlen(start) + 1);
    return grouped;
}

static void print_identity(struct buffer *out, const struct model *model)
{
    buffer_printf(out, "%-13s%s%s\n", "Format", describe_format(model),
                  model->graphs.content.is_text ? " (text)" : "");
    print_line(out, "Source", span_of(model->source));
    if (model->default_graph && model->default_graph->tensorflow_version.size)
        print_line(out, "TensorFlow", model->default_graph->tensorflow_version);
    if (model->graphs.count) {
        AUTO(buffer_free) struct buffer sets = {0};
        graph_file_print_tag_sets(&sets, &model->graphs);
        out->failed |= sets.failed;
        print_line(out, "Tag sets", buffer_span(&sets));
    }
    for (size_t i = 0; i < model->fingerprint.count; i++)
        buffer_printf(out, "%-13s%-24s%s\n", i ? "" : "Fingerprint",
                      model->fingerprint.parts[i].name,
                      show(model->fingerprint.parts[i].value).text);
}

static void print_tensors(struct buffer *out, const struct model *model,
                          const struct summary *summary)
{
    buffer_printf(out, "\n%s %s%s\n", group_digits(summary->tensor_count).text,
                  model->is_frozen ? "constant" : "tensor", summary->tensor_count == 1 ? "" : "s");
    if (summary->tensor_count)
        buffer_printf(out, "  %-11s%-12s%9s%17s\n", "role", "dtype", "tensors", "parameters");
    for (enum role role = 0; role < ROLE_COUNT; role++) {
        for (size_t i = 0; i < summary->roles[role].dtype_count; i++) {
            const struct tally *tally = &summary->roles[role].by_dtype[i];
            buffer_printf(out, "  %-11s%-11s %9s %16s\n", role_name(role),
                          dtype_name(tally->dtype).text, group_digits(tally->tensors).text,
                          group_digits(tally->elements).text);
        }
    }
}

static void print_signature(struct buffer *out, const struct signature *signature)
{
    int width = 0;
    for (size_t side = 0; side < 2; side++)
        for (size_t i = 0; i < signature->sides[side].count; i++)
            width = MAX(width,
                        (int)MIN(signature->sides[side].tensors[i].key.size, WIDEST_ALIGNED_NAME));
    buffer_printf(out, "  %s", show(signature->key).text);
    if (signature->method_name.size)
        buffer_printf(out, " (%s)", show(signature->method_name).text);
    buffer_add_char(out, '\n');
    /* It is listed with the signatures, but only names an op. */
    if (span_is(signature->key, "__saved_model_init_op"))
        return;
    for (size_t side = 0; side < 2; side++) {
        for (size_t i = 0; i < signature->sides[side].count; i++) {
            const struct signature_tensor *tensor = &signature->sides[side].tensors[i];
            buffer_printf(out, "    %-7s %-*s  %s ", side == SIDE_INPUTS ? "input" : "output",
                          width, show(tensor->key).text, dtype_name(tensor->dtype).text);
            shape_print(out, tensor->shape);
            buffer_printf(out, "  %s\n",
                          tensor->has_components ? "(sparse or composite)"
                                                 : show(tensor->name).text);
        }
    }
}

static void print_graphs(struct buffer *out, const struct model *model)
{
    for (size_t i = 0; model->default_graph && i < model->graphs.count; i++) {
        const struct meta_graph *graph = &model->graphs.meta_graphs[i];
        bool is_default = graph == model->default_graph;
        if (!graph->signature_count) {
            buffer_add_text(
                out, is_default
                         ? "\nNo signatures; graph/endpoints.tsv lists inputs and likely outputs\n"
                         : "");
            continue;
        }
        buffer_printf(out, "\nSignatures of %s%s\n", show(graph->name).text,
                      is_default && model->graphs.count > 1 ? " (the default)" : "");
        for (size_t j = 0; j < graph->signature_count; j++)
            print_signature(out, &graph->signatures[j]);
    }
}

static bool render_summary(const struct subject *subject, struct buffer *out, struct error *error)
{
    const struct summary *summary = model_summary(subject->model, error);
    if (!summary)
        return false;
    print_identity(out, subject->model);
    print_tensors(out, subject->model, summary);
    print_graphs(out, subject->model);
    size_t count = problems_count(summary->problems);
    buffer_add_text(out, count ? "\nProblems\n" : "");
    for (size_t i = 0; i < MIN(count, MOST_PROBLEMS_SHOWN); i++)
        buffer_printf(out, "  %s\n", problem_at(summary->problems, i)->message);
    if (count > MOST_PROBLEMS_SHOWN)
        buffer_printf(out, "  and %zu more in problems.txt\n", count - MOST_PROBLEMS_SHOWN);
    return true;
}

static bool render_problems(const struct subject *subject, struct buffer *out, struct error *error)
{
    const struct problems *problems = model_problems(subject->model, error);
    for (size_t i = 0; problems && i < problems_count(problems); i++)
        buffer_printf(out, "%s\n", problem_at(problems, i)->message);
    return problems;
}

const struct view summary_text_view = {.render = render_summary, .is_costly = true};
const struct view problems_view = {.render = render_problems, .is_costly = true};
