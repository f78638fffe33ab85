core_sources += files(
  'braces.c',
  'folding.c',
  'headings.c',
  'labels.c',
  'likeness.c',
  'name_index.c',
  'natural.c',
  'nearest.c',
  'placed.c',
  'selection.c',
  'tensor_paths.c',
)
