core_sources += files(
  'diagram.c',
  'of_graph.c',
  'of_layers.c',
  'sketch.c',
)
