/* A family is a set of things that a model names, such as its tensors or a graph's nodes. */
#pragma once

#include "model/names/name_index.h"
#include "view/view.h"

struct family {
    /* Uses only the subject's model and graph. */
    const struct name_index *(*index)(const struct subject *subject, struct error *error);
    /* Makes an item of that index the subject. */
    bool (*select)(struct subject *subject, uint32_t item, struct error *error);
    /* Below an item of the enclosing family, it starts at this root: first + item * stride. */
    uint32_t first_root;
    uint32_t root_stride;
};

extern const struct family tensors_by_path, tensors_by_name, constants, layers_by_name;
extern const struct family meta_graphs, signatures, signature_inputs, signature_outputs,
    collections;
extern const struct family main_nodes, functions, function_nodes;
extern const struct family assets, extra_assets;

bool has_constants(const struct subject *subject);
bool has_collections(const struct subject *subject);
bool has_node_files(const struct subject *subject);
bool has_function_folders(const struct subject *subject);
bool has_assets(const struct subject *subject);
bool has_extra_assets(const struct subject *subject);

/* Views whose content is the target of a symbolic link. */
extern const struct view default_graph_link, asset_link, assets_link, extra_assets_link;
