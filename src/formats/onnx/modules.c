/* The module of PyTorch's that a node was exported from. */
#include "formats/onnx/parser.h"
#include "model/words.h"

/* The default exporter lists the modules around a node, and then the node itself, as Python prints
 * a list: "['', 'layer1', 'layer1.0', 'layer1.0.conv1', 'conv2d_3']". */
static void print_from_scopes(struct buffer *out, struct span scopes)
{
    struct span innermost = SPAN("");
    struct span latest = SPAN("");
    struct span part;
    for (size_t at = 0, n = 0; span_next_part(scopes, '\'', &at, &part); n++) {
        if (n % 2) {
            innermost = latest;
            latest = part;
        }
    }
    buffer_add_span(out, innermost);
}

/* The older exporter puts them in the name, and repeats a list before each index:
 * "/layer1/layer1.0/conv1/Conv". */
static void print_from_name(struct buffer *out, struct span name)
{
    struct span modules = span_from(span_parent(name), 1);
    struct span part;
    size_t start = out->size;
    for (size_t at = 0; span_next_part(modules, '/', &at, &part);) {
        struct span next = span_before(span_from(modules, at), '/');
        if (span_equal(scope_of(next), part))
            continue;
        buffer_add_text(out, out->size > start ? "." : "");
        buffer_add_span(out, part);
    }
}

void onnx_print_module(struct node_reader *nodes, const struct vertex *vertex, struct buffer *out)
{
    const struct listed_node *node =
        listed_node_of(onnx_model_of(nodes->links->graph)->graph, vertex);
    struct wire message = onnx_node_message(node->own, &nodes->reader);
    for (struct wire entry; wire_next_body(&message, NODE_METADATA, &entry);) {
        if (span_is(wire_name(wire_find(entry, ENTRY_KEY)), "pkg.torch.onnx.name_scopes")) {
            print_from_scopes(out, wire_name(wire_find(entry, ENTRY_VALUE)));
            return;
        }
    }
    if (span_starts_with(node->name, "/"))
        print_from_name(out, node->name);
}
