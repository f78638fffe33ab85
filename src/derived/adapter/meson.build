core_sources += files(
  'factor.c',
  'merge.c',
  'merged.c',
  'peft.c',
  'settings.c',
  'untie.c',
)
