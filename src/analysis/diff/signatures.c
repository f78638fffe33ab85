#include "analysis/diff/signatures.h"

#include "analysis/diff/aspects.h"
#include "analysis/diff/assets.h"
#include "analysis/diff/compatibility.h"
#include "analysis/diff/computations.h"
#include "analysis/diff/configs.h"
#include "analysis/diff/layers.h"
#include "base/escape.h"
#include "model/graph/computation.h"
#include "model/graph/nodes.h"

static void describe_tensor(struct buffer *out, const struct signature_tensor *tensor)
{
    if (!tensor) {
        buffer_add_text(out, "none");
        return;
    }
    typed_shape_print(out, tensor->dtype, tensor->shape);
    for (size_t i = 0; i < (tensor->has_components ? tensor->component_count : 1); i++)
        buffer_printf(out, " %s",
                      show(tensor->has_components ? tensor->components[i] : tensor->name).text);
}

static bool same_tensor(const struct signature_tensor *a, const struct signature_tensor *b)
{
    bool same = a && b && a->dtype == b->dtype && shape_equal(a->shape, b->shape) &&
                span_equal(a->name, b->name) && a->component_count == b->component_count;
    for (size_t i = 0; same && i < a->component_count; i++)
        same = span_equal(a->components[i], b->components[i]);
    return same;
}

static void describe_change(struct buffer *out, size_t side, struct span key,
                            const struct signature_tensor *a, const struct signature_tensor *b)
{
    if (same_tensor(a, b))
        return;
    buffer_printf(out, "%s%s %s: ", out->size ? "; " : "", side_name(side), show(key).text);
    describe_tensor(out, a);
    buffer_add_text(out, " -> ");
    describe_tensor(out, b);
}

/* Leaves `out` empty if they are the same. */
static void describe_changes(struct buffer *out, const struct signature *a,
                             const struct signature *b)
{
    if (!span_equal(a->method_name, b->method_name))
        buffer_printf(out, "method: %s -> %s", show(a->method_name).text,
                      show(b->method_name).text);
    for (size_t side = 0; side < 2; side++) {
        for (size_t i = 0; i < a->sides[side].count; i++) {
            const struct signature_tensor *tensor = &a->sides[side].tensors[i];
            describe_change(out, side, tensor->key, tensor, signature_tensor(b, side, tensor->key));
        }
        for (size_t i = 0; i < b->sides[side].count; i++) {
            const struct signature_tensor *tensor = &b->sides[side].tensors[i];
            if (!signature_tensor(a, side, tensor->key))
                describe_change(out, side, tensor->key, NULL, tensor);
        }
    }
}

/* A checkpoint or a frozen graph cannot have signatures, so it has not lost them either. */
static bool could_have_signatures(const struct model *model)
{
    return model->default_graph &&
           (model->default_graph->signature_count || model->graphs.is_for_serving);
}

void signature_changes_free(struct signature_changes *changes)
{
    buffer_free(&changes->items);
    arena_free(&changes->arena);
}

struct comparison {
    const struct meta_graph *a;
    const struct meta_graph *b;
    struct signature_options options;
    struct signature_changes *found;
    struct details details; /* of the signature at hand */
    struct buffer summary;
};

static void comparison_free(struct comparison *comparison)
{
    details_free(&comparison->details);
    buffer_free(&comparison->summary);
}

/* Takes the details and the summary, unless both are empty. */
static bool add_change(struct comparison *comparison, struct span key, enum change kind)
{
    struct signature_changes *found = comparison->found;
    struct buffer *details = &comparison->details.items;
    struct error *error = comparison->details.error;
    struct signature_change change = {key, kind,
                                      .detail_count = BUFFER_COUNT(details, struct detail)};
    if (!buffer_ok(details, error) || !buffer_ok(&comparison->summary, error))
        return false;
    if (!change.detail_count && !comparison->summary.size)
        return true;
    change.summary = arena_copy(&found->arena, buffer_span(&comparison->summary), error);
    if (!change.summary || !(change.details = arena_adopt(&found->arena, details, error)))
        return false;
    for (size_t i = 0; i < change.detail_count; i++)
        found->breaking += change.details[i].is_breaking;
    comparison->summary.size = 0;
    BUFFER_PUSH(&found->items, change);
    return true;
}

/* Equal texts show equal computations only if they leave nothing out. */
static bool require_all_read(const struct computation *computation, const struct meta_graph *graph,
                             struct error *error)
{
    const struct graph_nodes *nodes = computation->unread ? graph_nodes(graph, error) : NULL;
    if (!nodes)
        return !computation->unread;
    return fail(error, ERROR_UNSUPPORTED,
                "%s gives the op %s settings that smfs cannot read, so the graphs cannot be shown "
                "to be equal; update smfs, or leave out --graph",
                nodes->source->path, show(computation->unread->name).text);
}

/* NULL signatures stand for the whole graphs. */
static bool add_computations(struct comparison *comparison, const struct signature *a,
                             const struct signature *b)
{
    struct error *error = comparison->details.error;
    const struct computation *first = graph_computation(comparison->a, a, error);
    const struct computation *second = first ? graph_computation(comparison->b, b, error) : NULL;
    if (!second)
        return false;
    if (span_equal(first->text, second->text))
        return require_all_read(first, comparison->a, error);
    compare_computations(&comparison->details, a ? a->key : SPAN(""), first->text, second->text);
    return true;
}

/* Unlike signature_needs, it fails for a damaged graph, whose features may be any. */
static const struct needs *needs_of(struct comparison *comparison, const struct meta_graph *graph,
                                    const struct signature *signature)
{
    static const struct needs none = {0};
    if (!graph->reader->needs || !may_have_features(signature))
        return &none;
    const struct needs *needs = graph->reader->needs(graph, signature, comparison->details.error);
    for (size_t i = 0; needs && i < needs->feature_count; i++)
        comparison->found->has_unknown_keys |= !needs->features[i].key.size;
    for (size_t i = 0; needs && i < needs->inner_feature_count; i++)
        comparison->found->has_unknown_keys |= !needs->inner_features[i].key.size;
    return needs;
}

static bool compare_pair(struct comparison *comparison, const struct signature *a,
                         const struct signature *b)
{
    if (!compare_interfaces(&comparison->details, a, b))
        return false;
    if (comparison->options.compatible) {
        const struct needs *old = needs_of(comparison, comparison->a, a);
        const struct needs *new = old ? needs_of(comparison, comparison->b, b) : NULL;
        if (!new)
            return false;
        compare_features(&comparison->details, old, new);
    } else {
        describe_changes(&comparison->summary, a, b);
    }
    return (!comparison->options.graph || a->is_internal || add_computations(comparison, a, b)) &&
           add_change(comparison, a->key, CHANGE_VALUES);
}

static bool add_lone(struct comparison *comparison, const struct signature *signature,
                     enum change change)
{
    buffer_printf(&comparison->details.message, "was %s", change_name(change));
    if (!comparison->b)
        buffer_printf(&comparison->details.message, ", with the meta graph tagged %s",
                      show(comparison->a->name).text);
    details_add(&comparison->details,
                (struct detail){"signature", signature->key, change_name(change),
                                change == CHANGE_REMOVED && !signature->is_internal});
    return add_change(comparison, signature->key, change);
}

static bool compare_each(struct comparison *comparison)
{
    const struct meta_graph *a = comparison->a;
    const struct meta_graph *b = comparison->b;
    bool counts_internal = !comparison->options.compatible;
    for (size_t i = 0; i < a->signature_count; i++) {
        const struct signature *own = &a->signatures[i];
        const struct signature *other = b ? meta_graph_signature(b, own->key) : NULL;
        if ((counts_internal || !own->is_internal) &&
            !(other ? compare_pair(comparison, own, other)
                    : add_lone(comparison, own, CHANGE_REMOVED)))
            return false;
    }
    for (size_t i = 0; b && i < b->signature_count; i++) {
        const struct signature *own = &b->signatures[i];
        if ((counts_internal || !own->is_internal) && !meta_graph_signature(a, own->key) &&
            !add_lone(comparison, own, CHANGE_ADDED))
            return false;
    }
    return true;
}

/* What belongs to no one signature. */
static bool compare_graphs(struct comparison *comparison, const struct model *a,
                           const struct model *b)
{
    struct error *error = comparison->details.error;
    enum aspect structure = structure_in_common(a, b);
    if (structure == ASPECT_CONFIG) {
        if (!compare_configs(&comparison->details, a->config, b->config))
            return false;
    } else if (structure == ASPECT_LAYERS) {
        const struct layers *old = model_layers(a, error);
        const struct layers *new = old ? model_layers(b, error) : NULL;
        if (!new || !compare_layers(&comparison->details, old, new))
            return false;
    } else if (!meta_graph_is_callable(comparison->a) || !meta_graph_is_callable(comparison->b)) {
        if (!add_computations(comparison, NULL, NULL))
            return false;
    }
    return compare_assets(&comparison->details, a, b) &&
           add_change(comparison, SPAN(""), CHANGE_VALUES);
}

static bool require_comparable(const struct model *model, struct signature_options options,
                               struct error *error)
{
    const char *path = model->location.path;
    if ((options.compatible || options.graph) && model->graph_is_damaged)
        return fail(error, ERROR_DAMAGED, "the graph of %s is damaged; see smtool check", path);
    if ((options.compatible || options.graph) && model->graphs.path &&
        !model_verify_file(model, model->graphs.path, error))
        return false;
    if (options.compatible && !could_have_signatures(model))
        return fail(error, ERROR_UNSUPPORTED,
                    "%s has no signatures to compare; give a model that was exported for serving",
                    path);
    if (options.graph && structure_in_common(model, model) == ASPECT_COUNT)
        return fail(error, ERROR_UNSUPPORTED,
                    "%s has no graph, layers or config to compare; leave out --graph", path);
    return true;
}

/* A server asks for the new graph by the tags of the old one. NULL if it would find none. */
static const struct meta_graph *successor(const struct model *old, const struct model *new)
{
    if (!old->default_graph->tag_count || !new->default_graph->tag_count)
        return new->default_graph;
    return span_equal(old->default_graph->name, new->default_graph->name)
               ? new->default_graph
               : meta_graphs_find(&new->graphs, old->default_graph->name.data);
}

bool compare_signatures(const struct model *a_model, const struct model *b_model,
                        struct signature_options options, struct signature_changes *found,
                        struct error *error)
{
    if (!require_comparable(a_model, options, error) ||
        !require_comparable(b_model, options, error))
        return false;
    if (options.graph && structure_in_common(a_model, b_model) == ASPECT_COUNT)
        return fail(error, ERROR_UNSUPPORTED,
                    "of %s and %s one has only its %s and the other only its %s, so they cannot "
                    "be compared; leave out --graph, or compare their weights with smtool match",
                    a_model->location.path, b_model->location.path,
                    aspect_name(structure_in_common(a_model, a_model)),
                    aspect_name(structure_in_common(b_model, b_model)));
    AUTO(comparison_free)
    struct comparison comparison = {a_model->default_graph,
                                    options.compatible ? successor(a_model, b_model)
                                                       : b_model->default_graph,
                                    options,
                                    found,
                                    {.arena = &found->arena, .error = error}};
    if (could_have_signatures(a_model) && could_have_signatures(b_model) &&
        !compare_each(&comparison))
        return false;
    if (options.graph && (comparison.b || !options.compatible) &&
        !compare_graphs(&comparison, a_model, b_model))
        return false;
    sort_items(found->items.data, BUFFER_COUNT(&found->items, struct signature_change),
               sizeof(struct signature_change), span_order);
    return buffer_ok(&found->items, error);
}
