core_sources += files(
  'discover.c',
  'discovery.c',
  'examine.c',
  'identify.c',
  'locate.c',
  'refuse.c',
  'ruins.c',
)
