/* Every view, by the file that defines it. tree/layout.c gives each its place. */
#pragma once

#include "view/view.h"

/* people/summary_text.c, people/outline_text.c, people/page.c, summary_json.c */
extern const struct view summary_text_view, problems_view, outline_view, page_view,
    summary_json_view;

/* variables_table.c, metadata.c */
extern const struct view variables_table_view, shapes_table_view, metadata_view;

/* uses_table.c, dot.c */
extern const struct view uses_table_view, dot_view;

/* tensor_files.c, npy.c, text.c, stats.c, plot.c */
extern const struct view key_view, dtype_view, shape_view, raw_view;
extern const struct view npy_view, text_view, stats_view, stats_table_view, plot_view;

/* quantization_files.c */
extern const struct view quantization_table_view, dequantized_view, scale_view, zero_point_view;
bool has_quantized_tensors(const struct subject *subject);

/* layer_files.c */
extern const struct view layers_table_view, layer_config_view, training_view;
bool has_layers(const struct subject *subject);

/* export.c */
extern const struct view variables_safetensors_view, weights_safetensors_view;
extern const struct view variables_npz_view, weights_npz_view;

/* signature_files.c, request.c */
extern const struct view method_name_view, signature_json_view, request_view;
extern const struct view signature_name_view, signature_dtype_view, signature_shape_view,
    components_view;

/* computation_files.c */
extern const struct view computation_view, features_view;

/* graph_files.c, node_files.c */
extern const struct view tags_view, version_view, graph_bytes_view, meta_graph_bytes_view,
    asset_view, config_view;
extern const struct view ops_table_view, nodes_table_view, node_view, arguments_view;
extern const struct view endpoints_view, collection_view;
