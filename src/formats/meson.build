core_sources += files(
  'all.c',
  'folder_rules.c',
  'foreign.c',
  'registry.c',
)

subdir('dcp')
subdir('gguf')
subdir('hdf5')
subdir('hub')
subdir('keras')
subdir('numpy')
subdir('onnx')
subdir('orbax')
subdir('protobuf')
subdir('pytorch')
subdir('safetensors')
subdir('state_dict')
subdir('tensorflow')
subdir('tfjs')
subdir('tflite')
subdir('writing')
