core_sources += files(
  'checkpoint.c',
  'find_run.c',
  'heat_map.c',
  'history.c',
  'member.c',
  'movement.c',
  'run_folder.c',
  'series.c',
)
