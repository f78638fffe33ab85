core_sources += files(
  'checkpoint.c',
  'heat_map.c',
  'history.c',
  'movement.c',
  'run.c',
)
