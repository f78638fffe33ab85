core_sources += files(
  'borrowed.c',
  'cuts.c',
  'nearest.c',
  'profile.c',
  'slices.c',
  'squares.c',
  'wholes.c',
)
