core_sources += files(
  'channel_counts.c',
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
