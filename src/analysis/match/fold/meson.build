core_sources += files(
  'affines.c',
  'bias.c',
  'chains.c',
  'constants.c',
  'fold.c',
  'judge.c',
  'kernels.c',
  'leftovers.c',
  'mistakes.c',
  'shift.c',
  'vectors.c',
  'weight_norms.c',
)
