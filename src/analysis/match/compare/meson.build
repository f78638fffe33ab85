core_sources += files(
  'blocks.c',
  'box.c',
  'confirm.c',
  'deviation.c',
  'layout.c',
  'loss.c',
  'part.c',
  'rising.c',
  'sample.c',
  'spatial.c',
)
