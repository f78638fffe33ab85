core_sources += files(
  'candidates.c',
  'discover.c',
  'discovery.c',
  'every.c',
  'examine.c',
  'identify.c',
  'locate.c',
  'lost_folders.c',
  'refuse.c',
  'remote.c',
  'ruins.c',
)
