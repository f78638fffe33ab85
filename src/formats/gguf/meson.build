core_sources += files(
  'architectures.c',
  'blocks.c',
  'cursor.c',
  'decode.c',
  'decode_grids.c',
  'gguf.c',
  'header.c',
  'metadata.c',
  'mixture.c',
  'splits.c',
  'summary.c',
  'tensors.c',
)
