core_sources += files(
  'blueprint.c',
  'classes.c',
  'config.c',
  'dialects.c',
  'hdf5_format.c',
  'keras_format.c',
  'layers.c',
  'legacy.c',
  'links.c',
  'numbered.c',
  'objects.c',
  'python_code.c',
  'saved.c',
  'settings.c',
  'shards.c',
  'training.c',
  'uses.c',
  'variables.c',
)

subdir('shapes')
