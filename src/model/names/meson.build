core_sources += files(
  'folding.c',
  'labels.c',
  'likeness.c',
  'name_index.c',
  'tensor_paths.c',
)
