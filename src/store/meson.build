core_sources += files(
  'anchor.c',
  'bounds.c',
  'disk.c',
  'own_mount.c',
  'store.c',
)
