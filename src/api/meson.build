api_sources = files(
  'smfs.c',
)
