core_sources += files(
  'candidates.c',
  'discover.c',
  'discovery.c',
  'examine.c',
  'identify.c',
  'locate.c',
  'refuse.c',
  'ruins.c',
)
