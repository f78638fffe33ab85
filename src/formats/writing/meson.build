core_sources += files(
  'choice.c',
  'contents.c',
  'export.c',
  'target.c',
  'writer.c',
)
