core_sources += files(
  'axes.c',
  'call.c',
  'infer.c',
  'rules.c',
  'sequences.c',
  'spatial.c',
  'wiring.c',
)
