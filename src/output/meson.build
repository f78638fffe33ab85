core_sources += files(
  'output.c',
  'transfer.c',
)
