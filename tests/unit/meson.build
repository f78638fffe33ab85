unit_support = static_library('unit-support',
  'support/bundle_writer.c',
  'support/check.c',
  'support/files.c',
  'support/random.c',
  'support/tree_reading.c',
  '../fuzz/table_writer.c',
  dependencies: [core, cmocka],
)

# True for those that are worth running under ThreadSanitizer.
unit_tests = {
  'archives': true,
  'block_cache': true,
  'concurrency': true,
  'crc32c': false,
  'escape': false,
  'format_vectors': false,
  'names': false,
  'partitions': false,
  'read_ranges': false,
  'real': false,
  'running_crc': false,
  'shared_json': false,
  'statistics': true,
  'sweep': false,
  'widen': false,
}

# These programs do not lie beside the helper.
unit_environment = test_environment
unit_environment.set('SMFS_HDF5_HELPER', hdf5_helper.full_path())

foreach name, has_threads : unit_tests
  test(name,
    executable('test-' + name, 'test_' + name + '.c', dependencies: [core, cmocka], link_with: unit_support),
    env: unit_environment,
    suite: has_threads ? ['unit', 'threads'] : 'unit',
    timeout: 900,
  )
endforeach
