core_sources += files(
  'box.c',
  'confirm.c',
  'deviation.c',
  'layout.c',
  'loss.c',
  'part.c',
  'sample.c',
  'spatial.c',
)
