core_sources += files(
  'header.c',
  'safetensors.c',
  'write.c',
)
