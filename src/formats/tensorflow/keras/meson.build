core_sources += files(
  'layers.c',
  'metadata.c',
)
