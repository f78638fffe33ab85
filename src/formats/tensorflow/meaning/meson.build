core_sources += files(
  'link.c',
  'literal.c',
  'loading.c',
  'meaning.c',
  'names.c',
  'operations.c',
  'resource_names.c',
  'traits.c',
)
