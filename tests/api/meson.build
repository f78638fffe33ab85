test('api',
  executable('test_api', 'test_api.c',
    include_directories: include_directories('../../include'),
    link_with: libsmfs,
    dependencies: [cmocka, dependency('threads')],
  ),
  env: test_environment,
)
