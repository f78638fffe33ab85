core_sources += files(
  'applications.c',
  'attention.c',
  'epsilons.c',
  'feature_maps.c',
  'gates.c',
  'gather.c',
  'of_graph.c',
  'of_layers.c',
  'of_names.c',
  'reach.c',
  'source_names.c',
)
