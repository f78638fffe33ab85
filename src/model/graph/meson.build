core_sources += files(
  'computation.c',
  'letters.c',
  'linker.c',
  'listed_graph.c',
  'literal.c',
  'meta_graph.c',
  'nodes.c',
  'operation.c',
  'resources.c',
  'traces.c',
  'walk.c',
)
