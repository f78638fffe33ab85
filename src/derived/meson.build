core_sources += files(
  'average.c',
  'computed.c',
  'derivation.c',
  'difference.c',
  'draft.c',
  'namesakes.c',
)

subdir('adapter')
subdir('layout')
