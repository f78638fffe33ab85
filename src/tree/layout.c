#include "tree/layout.h"

#include "view/views.h"

#include <assert.h>

/* clang-format off */
#define FILE_(name, view)            {name, NODE_FILE, &(view)}
#define LINK(name, view)             {name, NODE_LINK, &(view)}
#define LIST(...)                    (const struct rule[]){__VA_ARGS__, {0}}
#define FOLDER(name, ...)            {name, NODE_DIRECTORY, .children = LIST(__VA_ARGS__)}
#define EACH(name, whose, ...)       {name, NODE_DIRECTORY, .children = LIST(__VA_ARGS__), .family = &(whose)}
#define EACH_IF(name, whose, when, ...) \
                                     {name, NODE_DIRECTORY, .children = LIST(__VA_ARGS__), .family = &(whose), \
                                      .exists = (when)}
#define FLAT(name, whose, when, ...) {name, NODE_DIRECTORY, .children = LIST(__VA_ARGS__), .family = &(whose), \
                                      .exists = (when), .is_flat = true}
#define ALWAYS NULL

#define TENSOR_FILES                                                \
    FILE_("key", key_view),                                         \
    FILE_("dtype", dtype_view),                                     \
    FILE_("shape", shape_view),                                     \
    FILE_("stats", stats_view),                                     \
    FILE_("value.raw", raw_view),                                   \
    FILE_("value.npy", npy_view)

#define SIGNATURE_TENSOR_FILES                                      \
    FILE_("name", signature_name_view),                             \
    FILE_("dtype", signature_dtype_view),                           \
    FILE_("shape", signature_shape_view),                           \
    FILE_("scale", scale_view),                                     \
    FILE_("zero_point", zero_point_view),                           \
    FILE_("components", components_view)

#define SIGNATURES                                                  \
    EACH("signatures", signatures,                                  \
        FILE_("method_name", method_name_view),                     \
        FILE_("signature.json", signature_json_view),               \
        FILE_("request.json", request_view),                        \
        FILE_("features.tsv", features_view),                       \
        FILE_("computation.txt", computation_view),                 \
        EACH("inputs", signature_inputs, SIGNATURE_TENSOR_FILES),   \
        EACH("outputs", signature_outputs, SIGNATURE_TENSOR_FILES))

static const struct rule root = FOLDER("",
    FILE_("summary.txt", summary_text_view),
    FILE_("summary.json", summary_json_view),
    FILE_("outline.txt", outline_view),
    FILE_("index.html", page_view),
    FILE_("problems.txt", problems_view),
    FILE_("variables.tsv", variables_table_view),
    FILE_("shapes.tsv", shapes_table_view),
    FILE_("stats.tsv", stats_table_view),
    FILE_("uses.tsv", uses_table_view),
    FILE_("model.dot", dot_view),
    FILE_("metadata.json", metadata_view),
    FILE_("config.json", config_view),
    FILE_("quantization.tsv", quantization_table_view),
    FILE_("layers.tsv", layers_table_view),
    FILE_("training.json", training_view),
    EACH_IF("layers", layers_by_name, has_layers, FILE_("config.json", layer_config_view)),
    EACH("variables", tensors_by_path, TENSOR_FILES),
    EACH("by-name", tensors_by_name, TENSOR_FILES),
    FLAT("npy", tensors_by_path, ALWAYS, FILE_(".npy", npy_view)),
    FLAT("dequantized", tensors_by_path, has_quantized_tensors, FILE_(".npy", dequantized_view)),
    FLAT("text", tensors_by_path, ALWAYS, FILE_(".txt", text_view)),
    FLAT("plots", tensors_by_path, ALWAYS, FILE_(".svg", plot_view)),
    FOLDER("export",
        FILE_("variables.safetensors", variables_safetensors_view),
        FILE_("variables.npz", variables_npz_view),
        FILE_("weights.safetensors", weights_safetensors_view),
        FILE_("weights.npz", weights_npz_view)),
    SIGNATURES,
    EACH("meta_graphs", meta_graphs,
        FILE_("tags", tags_view),
        FILE_("tensorflow_version", version_view),
        SIGNATURES,
        FILE_("ops.tsv", ops_table_view),
        FILE_("nodes.tsv", nodes_table_view),
        FILE_("endpoints.tsv", endpoints_view),
        FLAT("nodes", main_nodes, has_node_files, FILE_(".pbtxt", node_view)),
        EACH_IF("functions", functions, has_function_folders,
            FILE_("arguments.tsv", arguments_view),
            FLAT("nodes", function_nodes, has_node_files, FILE_(".pbtxt", node_view))),
        EACH_IF("constants", constants, has_constants, TENSOR_FILES),
        FLAT("collections", collections, has_collections, FILE_("", collection_view)),
        FILE_("graph.pb", graph_bytes_view),
        FILE_("meta_graph.pb", meta_graph_bytes_view)),
    LINK("graph", default_graph_link),
    FLAT("assets", assets, has_assets, FILE_("", asset_view), LINK("", asset_link)),
    LINK("assets", assets_link),
    FLAT("assets.extra", extra_assets, has_extra_assets, FILE_("", asset_view), LINK("", asset_link)),
    LINK("assets.extra", extra_assets_link));
/* clang-format on */

static struct row rows[1 << ROW_BITS];

/* Breadth first, so that the children of a row are neighbours. */
__attribute__((constructor)) static void number_rows(void)
{
    size_t count = 1;
    rows[0].rule = &root;
    for (struct row *row = rows; row < rows + count; row++) {
        const struct family *owner = row->rule->family ? row->rule->family : row->owner;
        row->first_child = (uint8_t)count;
        for (const struct rule *child = row->rule->children; child && child->name; child++) {
            assert(count < COUNT_OF(rows));
            rows[count++] = (struct row){child, owner};
            row->child_count++;
        }
    }
}

const struct row *layout_row(unsigned number)
{
    return &rows[number];
}
