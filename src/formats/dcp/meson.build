core_sources += files(
  'check.c',
  'compressed.c',
  'dcp.c',
  'files.c',
  'folders.c',
  'metadata.c',
  'piece.c',
  'records.c',
  'state.c',
  'tensors.c',
  'unlisted.c',
)
