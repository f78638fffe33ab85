core_sources += files(
  'borrowed.c',
  'cuts.c',
  'profiles.c',
  'slices.c',
  'squares.c',
  'wholes.c',
)
