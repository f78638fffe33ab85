core_sources += files(
  'hints.c',
  'index.c',
  'match.c',
  'settle.c',
  'side.c',
  'steps.c',
  'weight.c',
  'workspace.c',
)

subdir('compare')
subdir('fold')
subdir('placement')
subdir('search')
