core_sources += files(
  'factor.c',
  'head.c',
  'merge.c',
  'merged.c',
  'peft.c',
  'settings.c',
)
