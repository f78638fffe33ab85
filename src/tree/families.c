#include "tree/families.h"

#include "model/graph/nodes.h"
#include "model/layers.h"
#include "model/names/placed.h"

/* A collection reopens a model whose files seem unchanged, and they could differ all the same. */
static bool in_range(uint32_t item, size_t count, struct error *error)
{
    return item < count || fail(error, ERROR_STALE, "the model has changed; try again");
}

/* Names from an array of structs that begin with one. */
struct name_array {
    const void *items;
    size_t item_size;
};

static struct named_item supply_component(const void *context, size_t n)
{
    const struct name_array *array = context;
    const struct span *name = (const void *)((const char *)array->items + n * array->item_size);
    return (struct named_item){*name, NAME_COMPONENT, .item = (uint32_t)n};
}

static void *index_of_array(const void *items, size_t count, size_t item_size, struct arena *arena,
                            struct error *error)
{
    struct name_array array = {items, item_size};
    return name_index_build(&(struct name_source){supply_component, &array, count}, arena, error);
}

/* Tensors */

static bool select_from(const struct tensor_set *set, struct subject *subject, uint32_t item,
                        struct error *error)
{
    if (!set || !in_range(item, set->count, error))
        return false;
    subject->tensor = &set->tensors[item];
    return true;
}

static const struct name_index *path_index(const struct subject *subject, struct error *error)
{
    return placed_index(subject->model, error);
}

static const struct name_index *own_name_index(const struct subject *subject, struct error *error)
{
    return placed_by_name_index(subject->model, error);
}

static bool select_tensor(struct subject *subject, uint32_t item, struct error *error)
{
    return select_from(model_tensors(subject->model, error), subject, item, error);
}

static const struct name_index *constant_index(const struct subject *subject, struct error *error)
{
    const struct tensor_set *set = subject->graph->reader->constants(subject->graph, error);
    return set ? tensor_index(set, error) : NULL;
}

static bool select_constant(struct subject *subject, uint32_t item, struct error *error)
{
    return select_from(subject->graph->reader->constants(subject->graph, error), subject, item,
                       error);
}

const struct family tensors_by_path = {path_index, select_tensor};
const struct family tensors_by_name = {own_name_index, select_tensor};
const struct family constants = {constant_index, select_constant};

/* Layers */

static struct named_item supply_layer(const void *layers, size_t n)
{
    struct span name = ((const struct layers *)layers)->items[n].name;
    return (struct named_item){name, NAME_PATH, .item = (uint32_t)n};
}

static void *build_layer_index(const void *layers, struct arena *arena, struct error *error)
{
    struct name_source source = {supply_layer, layers, ((const struct layers *)layers)->count,
                                 .rules = {.inside = WORDS("config.json")}};
    return name_index_build(&source, arena, error);
}

static const struct name_index *layer_index(const struct subject *subject, struct error *error)
{
    const struct layers *layers = model_layers(subject->model, error);
    return layers ? memo_get(subject->model->memo, build_layer_index, layers, error) : NULL;
}

static bool select_layer(struct subject *subject, uint32_t item, struct error *error)
{
    const struct layers *layers = model_layers(subject->model, error);
    if (!layers || !in_range(item, layers->count, error))
        return false;
    subject->layer = &layers->items[item];
    return true;
}

const struct family layers_by_name = {layer_index, select_layer};

/* Meta graphs and their outlines */

static struct named_item supply_graph(const void *graphs, size_t n)
{
    struct span name = ((const struct meta_graphs *)graphs)->items[n].name;
    return (struct named_item){name, NAME_COMPONENT, .item = (uint32_t)n};
}

static void *build_graph_index(const void *graphs, struct arena *arena, struct error *error)
{
    size_t count = ((const struct meta_graphs *)graphs)->count;
    return name_index_build(&(struct name_source){supply_graph, graphs, count}, arena, error);
}

static const struct name_index *graph_index(const struct subject *subject, struct error *error)
{
    return memo_get(subject->model->memo, build_graph_index, &subject->model->graphs, error);
}

static bool select_graph(struct subject *subject, uint32_t item, struct error *error)
{
    if (!in_range(item, subject->model->graphs.count, error))
        return false;
    subject->graph = &subject->model->graphs.items[item];
    return true;
}

static void *build_signature_index(const void *subject, struct arena *arena, struct error *error)
{
    const struct meta_graph *graph = subject;
    return index_of_array(graph->signatures, graph->signature_count, sizeof *graph->signatures,
                          arena, error);
}

static const struct name_index *signature_index(const struct subject *subject, struct error *error)
{
    return memo_get(subject->model->memo, build_signature_index, subject->graph, error);
}

static bool select_signature(struct subject *subject, uint32_t item, struct error *error)
{
    if (!in_range(item, subject->graph->signature_count, error))
        return false;
    subject->signature = &subject->graph->signatures[item];
    return true;
}

/* The inputs and outputs of all of a graph's signatures, with a root for each side of each. */
struct signature_tensors {
    const struct name_index *index;
    const struct placed_tensor {
        const struct signature_tensor *tensor;
        uint32_t root;
    } * items;
    size_t count;
};

static struct named_item supply_signature_tensor(const void *items, size_t n)
{
    const struct placed_tensor *placed = (const struct placed_tensor *)items + n;
    return (struct named_item){placed->tensor->key, NAME_COMPONENT, placed->root, (uint32_t)n};
}

static void *build_signature_tensors(const void *subject, struct arena *arena, struct error *error)
{
    AUTO(buffer_free) struct buffer items = {0};
    const struct meta_graph *graph = subject;
    for (uint32_t root = 0; root < 2 * graph->signature_count; root++) {
        const struct signature *signature = &graph->signatures[root / 2];
        for (size_t i = 0; i < signature->sides[root % 2].count; i++) {
            struct placed_tensor placed = {&signature->sides[root % 2].tensors[i], root};
            BUFFER_PUSH(&items, placed);
        }
    }
    struct signature_tensors *all = ARENA_NEW(arena, struct signature_tensors, 1, error);
    if (!all)
        return NULL;
    all->count = BUFFER_COUNT(&items, struct placed_tensor);
    if (!(all->items = arena_adopt(arena, &items, error)))
        return NULL;
    struct name_source source = {supply_signature_tensor, all->items, all->count,
                                 2 * graph->signature_count};
    return (all->index = name_index_build(&source, arena, error)) ? all : NULL;
}

static const struct name_index *signature_tensor_index(const struct subject *subject,
                                                       struct error *error)
{
    const struct signature_tensors *all =
        memo_get(subject->model->memo, build_signature_tensors, subject->graph, error);
    return all ? all->index : NULL;
}

static bool select_signature_tensor(struct subject *subject, uint32_t item, struct error *error)
{
    const struct signature_tensors *all =
        memo_get(subject->model->memo, build_signature_tensors, subject->graph, error);
    if (!all || !in_range(item, all->count, error))
        return false;
    subject->signature_tensor = all->items[item].tensor;
    return true;
}

static void *build_collection_index(const void *subject, struct arena *arena, struct error *error)
{
    const struct meta_graph *graph = subject;
    return index_of_array(graph->collections, graph->collection_count, sizeof *graph->collections,
                          arena, error);
}

static const struct name_index *collection_index(const struct subject *subject, struct error *error)
{
    return memo_get(subject->model->memo, build_collection_index, subject->graph, error);
}

static bool select_collection(struct subject *subject, uint32_t item, struct error *error)
{
    if (!in_range(item, subject->graph->collection_count, error))
        return false;
    subject->collection = &subject->graph->collections[item];
    return true;
}

const struct family meta_graphs = {graph_index, select_graph};
const struct family signatures = {signature_index, select_signature};
const struct family signature_inputs = {signature_tensor_index, select_signature_tensor,
                                        SIDE_INPUTS, 2};
const struct family signature_outputs = {signature_tensor_index, select_signature_tensor,
                                         SIDE_OUTPUTS, 2};
const struct family collections = {collection_index, select_collection};

/* Nodes and functions */

static struct named_item supply_node(const void *nodes, size_t n)
{
    const struct graph_node *node = &((const struct graph_nodes *)nodes)->nodes[n];
    return (struct named_item){node->name, NAME_PATH, node->body, (uint32_t)n};
}

static void *build_node_index(const void *subject, struct arena *arena, struct error *error)
{
    const struct graph_nodes *nodes = subject;
    struct name_source source = {supply_node, nodes, nodes->count, nodes->function_count + 1,
                                 .rules = {.suffixes = (const char *const[]){".pbtxt", NULL}}};
    return name_index_build(&source, arena, error);
}

static const struct name_index *node_index(const struct subject *subject, struct error *error)
{
    const struct graph_nodes *nodes = graph_nodes(subject->graph, error);
    return nodes ? memo_get(subject->model->memo, build_node_index, nodes, error) : NULL;
}

static bool select_node(struct subject *subject, uint32_t item, struct error *error)
{
    const struct graph_nodes *nodes = graph_nodes(subject->graph, error);
    if (!nodes || !in_range(item, nodes->count, error))
        return false;
    subject->node = &nodes->nodes[item];
    return true;
}

static void *build_function_index(const void *subject, struct arena *arena, struct error *error)
{
    const struct graph_nodes *nodes = subject;
    return index_of_array(nodes->functions, nodes->function_count, sizeof *nodes->functions, arena,
                          error);
}

static const struct name_index *function_index(const struct subject *subject, struct error *error)
{
    const struct graph_nodes *nodes = graph_nodes(subject->graph, error);
    return nodes ? memo_get(subject->model->memo, build_function_index, nodes, error) : NULL;
}

static bool select_function(struct subject *subject, uint32_t item, struct error *error)
{
    const struct graph_nodes *nodes = graph_nodes(subject->graph, error);
    if (!nodes || !in_range(item, nodes->function_count, error))
        return false;
    subject->function = &nodes->functions[item];
    return true;
}

const struct family main_nodes = {node_index, select_node};
const struct family functions = {function_index, select_function};
const struct family function_nodes = {node_index, select_node, 1, 1};

/* What a format cannot tell of its graphs is left out of the tree. */

bool has_constants(const struct subject *subject)
{
    return subject->graph->reader->constants;
}

bool has_collections(const struct subject *subject)
{
    return subject->graph->reader->print_collection;
}

bool has_node_files(const struct subject *subject)
{
    return subject->graph->reader->print_node;
}

bool has_function_folders(const struct subject *subject)
{
    return subject->graph->reader->arguments;
}

/* Assets */

enum {
    ROOT_ASSETS,
    ROOT_EXTRA_ASSETS,
    ROOT_OF_FOLDER_LINKS,
    ASSET_ROOTS
};

static struct named_item supply_asset(const void *all, size_t n)
{
    struct span name = ((const struct assets *)all)->items[n].name;
    struct span folder = span_before(name, '/');
    if (folder.size == name.size)
        return (struct named_item){name, NAME_VERBATIM, ROOT_OF_FOLDER_LINKS, (uint32_t)n};
    uint32_t root = span_is(folder, ASSETS_FOLDER) ? ROOT_ASSETS : ROOT_EXTRA_ASSETS;
    return (struct named_item){span_from(name, folder.size + 1), NAME_VERBATIM, root, (uint32_t)n};
}

static void *build_asset_index(const void *all, struct arena *arena, struct error *error)
{
    size_t count = ((const struct assets *)all)->count;
    return name_index_build(&(struct name_source){supply_asset, all, count, ASSET_ROOTS}, arena,
                            error);
}

static const struct name_index *asset_index(const struct subject *subject, struct error *error)
{
    return memo_get(subject->model->memo, build_asset_index, &subject->model->assets, error);
}

static bool select_asset(struct subject *subject, uint32_t item, struct error *error)
{
    if (!in_range(item, subject->model->assets.count, error))
        return false;
    subject->asset = &subject->model->assets.items[item];
    return true;
}

static bool has_assets_in(const struct assets *all, const char *folder)
{
    size_t first = span_lower_bound(span_of(folder), all->items, all->count, sizeof *all->items);
    return first < all->count && span_starts_with(all->items[first].name, folder);
}

bool has_assets(const struct subject *subject)
{
    return has_assets_in(&subject->model->assets, ASSETS_FOLDER "/");
}

bool has_extra_assets(const struct subject *subject)
{
    return has_assets_in(&subject->model->assets, EXTRA_ASSETS_FOLDER "/");
}

const struct family assets = {asset_index, select_asset, ROOT_ASSETS};
const struct family extra_assets = {asset_index, select_asset, ROOT_EXTRA_ASSETS};
