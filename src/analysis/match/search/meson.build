core_sources += files(
  'borrowed.c',
  'cuts.c',
  'homes.c',
  'profiles.c',
  'regrouped.c',
  'slices.c',
  'squares.c',
  'stacks.c',
  'tables.c',
  'undecoded.c',
  'versions.c',
  'wholes.c',
)
