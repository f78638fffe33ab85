core_sources += files(
  'collection.c',
  'families.c',
  'latest.c',
  'layout.c',
  'links.c',
  'members.c',
  'options.c',
  'place.c',
  'resolve.c',
  'snapshot.c',
  'source_names.c',
  'tree.c',
)
