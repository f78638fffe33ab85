# Each layer uses only those before it.
core_sources = []
foreach layer : [
  'base', 'io', 'archive', 'store', 'output', 'tensor', 'model', 'serving', 'formats', 'catalog',
  'analysis', 'derived', 'view', 'tree',
]
  subdir(layer)
endforeach

subdir('api')
subdir('mount')
subdir('tool')

core_includes = [include_directories('.', '../include'), schema_includes]

# The programs, the tests and libsmfs each link this in. Only libsmfs has a stable interface.
core = declare_dependency(
  link_with: static_library('smfs-core', core_sources, schemas,
    include_directories: core_includes,
    dependencies: libraries,
    gnu_symbol_visibility: 'hidden',
    pic: true,
  ),
  include_directories: core_includes,
  sources: schema_headers,
  dependencies: libraries,
)
