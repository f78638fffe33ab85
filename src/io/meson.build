core_sources += files(
  'block_cache.c',
  'coverage.c',
  'crc32_check.c',
  'digests.c',
  'file.c',
  'file_state.c',
  'lfs.c',
  'listing.c',
  'read_ahead.c',
  'reader.c',
  'slice.c',
  'source.c',
)
