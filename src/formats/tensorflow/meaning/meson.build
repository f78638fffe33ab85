core_sources += files(
  'link.c',
  'literal.c',
  'loading.c',
  'meaning.c',
  'operations.c',
  'resource_names.c',
  'traits.c',
)
