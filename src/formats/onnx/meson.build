core_sources += files(
  'graph.c',
  'onnx.c',
  'parser.c',
  'ports.c',
  'scales.c',
  'summary.c',
  'tensors.c',
  'typed_values.c',
)
