core_sources += files(
  'aspects.c',
  'assets.c',
  'compare.c',
  'compatibility.c',
  'computations.c',
  'diff.c',
  'drift.c',
  'fit.c',
  'layers.c',
  'pairing.c',
  'scope.c',
  'signatures.c',
)
