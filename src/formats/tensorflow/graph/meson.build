core_sources += files(
  'collection.c',
  'constants.c',
  'dialect.c',
  'endpoints.c',
  'from_json.c',
  'graph_reader.c',
  'meta_graph.c',
  'node_types.c',
  'nodes.c',
  'predictions.c',
  'signature.c',
  'stock_ops.c',
)
