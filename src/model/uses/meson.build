core_sources += files(
  'fixed.c',
  'flow.c',
  'from_graph.c',
  'from_names.c',
  'gather.c',
  'layers.c',
  'purposes.c',
  'settle.c',
)
