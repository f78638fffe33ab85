foreach name : ['api', 'api_children', 'api_quantization']
  test(name,
    executable('test_' + name, 'test_' + name + '.c',
      include_directories: include_directories('../../include'),
      link_with: libsmfs,
      dependencies: [cmocka, dependency('threads'), cc.find_library('m')],
    ),
    env: test_environment,
    depends: hdf5_helper,
  )
endforeach
