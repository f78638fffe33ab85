core_sources += files(
  'choose.c',
  'of_graph.c',
  'of_layers.c',
  'sketch.c',
)
