core_sources += files(
  'attention.c',
  'epsilons.c',
  'gates.c',
  'gather.c',
  'of_graph.c',
  'of_layers.c',
  'of_names.c',
  'reach.c',
  'source_names.c',
)
