#include "model/graph/meta_graph.h"

static bool has_tag(const struct meta_graph *graph, struct span tag)
{
    return span_search(tag, graph->tags, graph->tag_count, sizeof *graph->tags);
}

static bool has_exactly(const struct meta_graph *graph, const char *tags)
{
    size_t count = 0;
    for (const char *tag = tags; *tag; count++) {
        size_t size = strcspn(tag, "+,");
        if (!has_tag(graph, (struct span){tag, size}))
            return false;
        tag += size + (tag[size] != '\0');
    }
    return count == graph->tag_count;
}

const struct meta_graph *meta_graphs_find(const struct meta_graphs *graphs, const char *tags)
{
    for (size_t i = 0; i < graphs->count; i++)
        if (span_is(graphs->items[i].name, tags) || has_exactly(&graphs->items[i], tags))
            return &graphs->items[i];
    return NULL;
}

const struct meta_graph *meta_graphs_default(const struct meta_graphs *graphs)
{
    const struct meta_graph *graph = meta_graphs_find(graphs, "serve");
    for (size_t i = 0; i < graphs->count && !graph; i++)
        if (has_tag(&graphs->items[i], SPAN("serve")))
            graph = &graphs->items[i];
    return graph || !graphs->count ? graph : graphs->items;
}

void meta_graphs_print_names(struct buffer *out, const struct meta_graphs *graphs)
{
    for (size_t i = 0; i < graphs->count; i++) {
        buffer_add_text(out, i ? ", " : "");
        buffer_add_span(out, graphs->items[i].name);
    }
}

const struct signature *meta_graph_signature(const struct meta_graph *graph, struct span key)
{
    return span_search(key, graph->signatures, graph->signature_count, sizeof *graph->signatures);
}

bool meta_graph_is_callable(const struct meta_graph *graph)
{
    for (size_t i = 0; i < graph->signature_count; i++)
        if (!graph->signatures[i].is_internal)
            return true;
    return false;
}
