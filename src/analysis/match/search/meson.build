core_sources += files(
  'borrowed.c',
  'cuts.c',
  'profiles.c',
  'slices.c',
  'squares.c',
  'stacks.c',
  'tables.c',
  'undecoded.c',
  'versions.c',
  'wholes.c',
)
