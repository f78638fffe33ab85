core_sources += files(
  'labels.c',
  'likeness.c',
  'name_index.c',
  'tensor_paths.c',
)
