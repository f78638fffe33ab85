core_sources += files(
  'contents.c',
  'export.c',
  'target.c',
  'writer.c',
)
