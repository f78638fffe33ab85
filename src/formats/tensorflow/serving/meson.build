core_sources += files(
  'example.c',
  'features.c',
  'loading.c',
  'needs.c',
  'samples.c',
  'tfrecord.c',
  'versions.c',
  'warmup.c',
)
