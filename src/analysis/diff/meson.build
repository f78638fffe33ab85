core_sources += files(
  'assets.c',
  'compare.c',
  'compatibility.c',
  'computations.c',
  'diff.c',
  'drift.c',
  'pairing.c',
  'scope.c',
  'signatures.c',
)
