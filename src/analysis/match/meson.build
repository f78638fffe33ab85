core_sources += files(
  'index.c',
  'match.c',
  'naming.c',
  'settle.c',
  'side.c',
  'weight.c',
  'wiring.c',
  'workspace.c',
)

subdir('compare')
subdir('fold')
subdir('search')
