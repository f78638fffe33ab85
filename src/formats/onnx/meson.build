core_sources += files(
  'attributes.c',
  'graph.c',
  'link.c',
  'onnx.c',
  'operations.c',
  'parser.c',
  'ports.c',
  'scales.c',
  'summary.c',
  'tensors.c',
  'typed_values.c',
)
