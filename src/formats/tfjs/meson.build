core_sources += files(
  'graph.c',
  'manifest.c',
  'shards.c',
  'tfjs.c',
)
