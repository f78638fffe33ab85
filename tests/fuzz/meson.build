# True for a target whose input is a protobuf message.
fuzz_targets = {
  'zip': false,
  'tar': false,
  'gzip': false,
  'table': false,
  'bundle': true,
  'v1': true,
  'wire': true,
  'text_format': false,
  'state_file': false,
  'tfrecord': false,
  'model': true,
  'signatures': true,
  'safetensors': false,
  'shard_index': false,
  'hub_folder': false,
  'npy': false,
  'pickle': false,
  'pytorch': false,
  'pickle_records': false,
  'dcp': true,
  'tflite': false,
  'onnx': true,
  'tfjs': false,
  'orbax': true,
  'ocdbt': false,
  'keras_config': false,
  'hdf5_listing': false,
  'gguf': false,
  'computed': true,
  'diff': true,
  'match': true,
  'edit': true,
}

fuzz_support = static_library('fuzz-support',
  'archive.c', 'checkpoint.c', 'folder.c', 'fuzz.c', 'operand.c', 'table_writer.c', 'values.c',
  'whole_tree.c',
  dependencies: core,
)

foreach target, is_message : fuzz_targets
  if get_option('fuzzer')
    driver = is_message ? ['mutator.c'] : []
  else
    driver = ['replay.c']
  endif
  program = executable('fuzz-' + target, 'targets' / target + '.c', driver,
    dependencies: core,
    link_with: fuzz_support,
    link_args: get_option('fuzzer') ? ['-fsanitize=fuzzer'] : [],
  )
  test('replay-' + target, find_program('replay'),
    args: [target, program],
    env: test_environment,
    suite: 'fuzz',
    timeout: 300,
  )
endforeach
