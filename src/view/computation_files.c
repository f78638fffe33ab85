/* The files under signatures/KEY/ that take a walk through the graph. */
#include "model/graph/computation.h"
#include "model/needs.h"
#include "view/tsv.h"
#include "view/views.h"

static bool computation_size(const struct subject *subject, uint64_t *size, struct error *error)
{
    const struct computation *computation =
        graph_computation(subject->graph, subject->signature, error);
    *size = computation ? computation->text.size : 0;
    return computation;
}

static bool computation_read(const struct subject *subject, struct window window,
                             struct error *error)
{
    const struct computation *computation =
        graph_computation(subject->graph, subject->signature, error);
    if (computation)
        window_put(&window, computation->text);
    return computation;
}

const struct view computation_view = {
    .size = computation_size, .read = computation_read, .is_costly = true, .quotes_graph = true};

/* If this attempt fails, the file is listed, and reading it tries again. */
static bool has_features(const struct subject *subject)
{
    if (!may_have_features(subject->signature))
        return false;
    struct error error;
    const struct needs *needs = signature_needs(subject->graph, subject->signature, &error);
    return !needs || needs->feature_count;
}

static bool render_features(const struct subject *subject, struct buffer *out, struct error *error)
{
    const struct needs *needs = signature_needs(subject->graph, subject->signature, error);
    buffer_add_text(out, "input\tkey\tkind\tdtype\tshape\trequired\n");
    for (size_t i = 0; needs && i < needs->feature_count; i++) {
        const struct feature *feature = &needs->features[i];
        tsv_name(out, feature->input);
        tsv_name(out, feature->key);
        tsv_plain(out, feature_kind_name(feature->kind));
        tsv_plain(out, dtype_name(feature->dtype).text);
        tsv_shape(out, feature->shape);
        tsv_plain(out, feature->is_required ? "yes" : "no");
        tsv_end_row(out);
    }
    return needs;
}

const struct view features_view = {
    .exists = has_features, .render = render_features, .is_costly = true};
