api_sources = files(
  'boundary.c',
  'smfs.c',
  'tensors.c',
)
