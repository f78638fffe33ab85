/* summary.txt and problems.txt, for people. */
#include "view/summary_text.h"
#include "model/needs.h"

#include "base/escape.h"
#include "io/file.h"
#include "view/summary.h"
#include "view/views.h"

#include <inttypes.h>

#define MOST_FEATURES_SHOWN 30
#define MOST_PROBLEMS_SHOWN 10
#define WIDEST_ALIGNED_NAME 40

static void print_line(void *out, const char *label, struct span value)
{
    buffer_printf(out, "%-12s ", label);
    escape(out, value, ESCAPE_TERMINAL);
    buffer_add_char(out, '\n');
}

struct grouped group_digits(uint64_t number)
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

static bool print_identity(struct buffer *out, const struct model *model, struct error *error)
{
    const struct format *format = model->location.format;
    print_line(out, "Format", span_of(model->title));
    print_line(out, "Source", span_of(model->source));
    return !format->describe || model->is_unreadable ||
           format->describe(model, print_line, out, error) || error_is_in_files(error);
}

static void print_tensors(struct buffer *out, const struct model *model,
                          const struct summary *summary)
{
    buffer_printf(out, "\n%s %s%s", group_digits(summary->tensor_count).text,
                  model->tensors_are_constants ? "constant" : "tensor",
                  summary->tensor_count == 1 ? "" : "s");
    if (summary->partitioned_count)
        buffer_printf(out, ", %s partitioned", group_digits(summary->partitioned_count).text);
    if (summary->quantized_count)
        buffer_printf(out, ", %s quantized", group_digits(summary->quantized_count).text);
    buffer_add_char(out, '\n');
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
    for (size_t side = 0; side < 2; side++) {
        for (size_t i = 0; i < signature->sides[side].count; i++) {
            const struct signature_tensor *tensor = &signature->sides[side].tensors[i];
            buffer_printf(out, "    %-7s %-*s  %s ", side_name(side), width, show(tensor->key).text,
                          dtype_name(tensor->dtype).text);
            shape_print(out, tensor->shape);
            buffer_printf(out, "  %s\n",
                          tensor->has_components ? "(sparse or composite)"
                                                 : show(tensor->name).text);
        }
    }
}

static bool print_features(struct buffer *out, const struct meta_graph *graph,
                           const struct signature *signature, struct error *error)
{
    if (!may_have_features(signature))
        return true;
    const struct needs *needs = signature_needs(graph, signature, error);
    if (!needs)
        return error_is_in_files(error);
    size_t shown = MIN(needs->feature_count, MOST_FEATURES_SHOWN);
    int width = 0;
    for (size_t i = 0; i < shown; i++)
        width = MAX(width, (int)MIN(needs->features[i].key.size, WIDEST_ALIGNED_NAME));
    for (size_t i = 0; i < shown; i++) {
        const struct feature *feature = &needs->features[i];
        if (!i || !span_equal(feature->input, feature[-1].input))
            buffer_printf(out, "    each string of %s is a tf.Example with\n",
                          show(feature->input).text);
        buffer_printf(out, "      %-*s  %-6s %s ", width, show(feature->key).text,
                      feature_kind_name(feature->kind), dtype_name(feature->dtype).text);
        shape_print(out, feature->shape);
        buffer_add_text(out, feature->is_required ? "  required\n" : "\n");
    }
    if (shown < needs->feature_count)
        buffer_printf(out, "      and %zu more in features.tsv\n", needs->feature_count - shown);
    return true;
}

static bool print_graphs(struct buffer *out, const struct model *model, struct error *error)
{
    for (size_t i = 0; model->default_graph && i < model->graphs.count; i++) {
        const struct meta_graph *graph = &model->graphs.items[i];
        bool is_default = graph == model->default_graph;
        if (!meta_graph_is_callable(graph)) {
            buffer_add_text(
                out, is_default
                         ? "\nNo signatures; graph/endpoints.tsv lists inputs and likely outputs\n"
                         : "");
            continue;
        }
        buffer_printf(out, "\nSignatures of %s%s\n", show(graph->name).text,
                      is_default && model->graphs.count > 1 ? " (the default)" : "");
        for (size_t j = 0; j < graph->signature_count; j++) {
            if (graph->signatures[j].is_internal)
                continue;
            print_signature(out, &graph->signatures[j]);
            if (!print_features(out, graph, &graph->signatures[j], error))
                return false;
        }
    }
    return true;
}

static bool render_summary(const struct subject *subject, struct buffer *out, struct error *error)
{
    const struct summary *summary = model_summary(subject->model, error);
    if (!summary || !print_identity(out, subject->model, error) ||
        !print_layers(out, subject->model, error))
        return false;
    print_tensors(out, subject->model, summary);
    if (!print_graphs(out, subject->model, error))
        return false;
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
    for (size_t i = 0; problems && i < model_file_count(subject->model); i++) {
        struct error change;
        const struct source *file = model_file(subject->model, i);
        const struct source *before = i ? model_file(subject->model, i - 1) : NULL;
        bool shares_file = before && before->device == file->device && before->inode == file->inode;
        if (!shares_file && !file_check_unchanged(file, &change))
            buffer_printf(out, "%s\n", change.message);
    }
    return problems;
}

const struct view summary_text_view = {.render = render_summary, .is_costly = true};
const struct view problems_view = {.render = render_problems, .is_live = true, .is_costly = true};
