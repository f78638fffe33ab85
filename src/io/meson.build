core_sources += files(
  'block_cache.c',
  'digests.c',
  'file.c',
  'file_state.c',
  'lfs.c',
  'listing.c',
  'read_ahead.c',
  'reader.c',
  'running_crc.c',
  'slice.c',
  'source.c',
)
