test_environment = environment({
  'SMFS_BUILD': meson.project_build_root(),
  'SMFS_FIXTURES': meson.current_source_dir() / 'fixtures',
})

cmocka = dependency('cmocka', required: get_option('tests'))
if cmocka.found()
  subdir('unit')
  subdir('api')
endif
subdir('fuzz')

executable('api-cat', 'support/api_cat.c',
  include_directories: include_directories('../include'),
  link_with: libsmfs,
)

# Debian's own Python is the one that has Debian's pytest and NumPy.
python = find_program('/usr/bin/python3', 'python3', required: get_option('tests'))
if python.found()
  foreach suite : fuse.found() ? ['mount', 'tool'] : ['tool']
    test(suite, python,
      args: ['-B', '-m', 'pytest', suite],
      workdir: meson.current_source_dir(),
      env: test_environment,
      timeout: 1500,
      priority: 1,
    )
  endforeach
endif

if fuse.found()
  subdir('bench')
endif
