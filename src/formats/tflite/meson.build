core_sources += files(
  'constants.c',
  'flatbuffer.c',
  'graph.c',
  'metadata.c',
  'scales.c',
  'schema.c',
  'sparsity.c',
  'subgraphs.c',
  'summary.c',
  'tflite.c',
)
