/* The signatures in summary.txt. */
#include "base/escape.h"
#include "model/needs.h"
#include "view/people/summary_text.h"
#include "view/people/text_table.h"

#define MOST_FEATURES_SHOWN 30

static void add_type(struct text_table *table, uint32_t dtype, struct shape shape)
{
    typed_shape_print(&table->text, dtype, shape);
    end_cell(table, TINT_NONE);
}

static void print_signature(struct buffer *out, const struct signature *signature,
                            struct screen screen)
{
    AUTO(text_table_free) struct text_table table = {0};
    buffer_printf(&table.text, "  %s", show(signature->key).text);
    if (signature->method_name.size)
        buffer_printf(&table.text, " (%s)", show(signature->method_name).text);
    end_cell(&table, TINT_NONE);
    end_row(&table);
    for (size_t side = 0; side < 2; side++) {
        for (size_t i = 0; i < signature->sides[side].count; i++) {
            const struct signature_tensor *tensor = &signature->sides[side].tensors[i];
            buffer_printf(&table.text, "    %-6s", side_name(side));
            end_cell(&table, TINT_NONE);
            add_cell(&table, show(tensor->key).text, TINT_NONE);
            add_type(&table, tensor->dtype, tensor->shape);
            add_cell(&table,
                     tensor->has_components ? "(sparse or composite)" : show(tensor->name).text,
                     TINT_FAINT);
            end_row(&table);
        }
    }
    print_table(out, &table, screen);
}

static bool print_features(struct buffer *out, const struct meta_graph *graph,
                           const struct signature *signature, struct screen screen,
                           struct error *error)
{
    AUTO(text_table_free) struct text_table table = {0};
    if (!may_have_features(signature))
        return true;
    const struct needs *needs = signature_needs(graph, signature, error);
    if (!needs)
        return error_is_in_files(error);
    size_t shown = MIN(needs->feature_count, MOST_FEATURES_SHOWN);
    for (size_t i = 0; i < shown; i++) {
        const struct feature *feature = &needs->features[i];
        if (!i || !span_equal(feature->input, feature[-1].input)) {
            buffer_printf(&table.text, "    each string of %s is a tf.Example with",
                          show(feature->input).text);
            end_cell(&table, TINT_NONE);
            end_row(&table);
        }
        buffer_printf(&table.text, "      %s", show(feature->key).text);
        end_cell(&table, TINT_NONE);
        buffer_printf(&table.text, "%-6s ", feature_kind_name(feature->kind));
        add_type(&table, feature->dtype, feature->shape);
        add_cell(&table, feature->is_required ? "required" : "", TINT_NONE);
        end_row(&table);
    }
    print_table(out, &table, screen);
    if (shown < needs->feature_count)
        buffer_printf(out, "      and %zu more in features.tsv\n", needs->feature_count - shown);
    return true;
}

bool print_signatures(struct buffer *out, const struct model *model, struct screen screen,
                      struct error *error)
{
    for (size_t i = 0; model->default_graph && i < model->graphs.count; i++) {
        const struct meta_graph *graph = &model->graphs.items[i];
        bool is_default = graph == model->default_graph;
        if (!meta_graph_is_callable(graph)) {
            if (is_default)
                buffer_add_text(
                    out, "\nNo signatures; graph/endpoints.tsv lists inputs and likely outputs\n");
            continue;
        }
        buffer_printf(out, "\nSignatures of %s%s\n", show(graph->name).text,
                      is_default && model->graphs.count > 1 ? " (the default)" : "");
        for (size_t j = 0; j < graph->signature_count; j++) {
            if (graph->signatures[j].is_internal)
                continue;
            print_signature(out, &graph->signatures[j], screen);
            if (!print_features(out, graph, &graph->signatures[j], screen, error))
                return false;
        }
    }
    return true;
}
