core_sources += files(
  'check.c',
  'check_data.c',
  'check_empty.c',
  'check_files.c',
  'check_serving.c',
  'check_tail.c',
)
