core_sources += files(
  'contents.c',
  'export.c',
  'folder.c',
  'target.c',
  'writer.c',
)
