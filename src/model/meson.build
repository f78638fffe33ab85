core_sources += files(
  'all_problems.c',
  'assets.c',
  'conventions.c',
  'format.c',
  'graph.c',
  'inner_weights.c',
  'json.c',
  'labels.c',
  'layers.c',
  'likeness.c',
  'location.c',
  'model.c',
  'name_index.c',
  'needs.c',
  'part_cache.c',
  'precision.c',
  'problem_code.c',
  'problems.c',
  'tensor_paths.c',
  'weights.c',
  'whole.c',
  'words.c',
)

subdir('diagram')
subdir('graph')
subdir('uses')
