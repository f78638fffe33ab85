core_sources += files(
  'all_problems.c',
  'assets.c',
  'conventions.c',
  'format.c',
  'inner_weights.c',
  'json.c',
  'layers.c',
  'location.c',
  'model.c',
  'needs.c',
  'part_cache.c',
  'precision.c',
  'problem_code.c',
  'problems.c',
  'python_json.c',
  'standard_names.c',
  'ties.c',
  'weights.c',
  'whole.c',
  'words.c',
)

subdir('diagram')
subdir('graph')
subdir('names')
subdir('uses')
subdir('wiring')
