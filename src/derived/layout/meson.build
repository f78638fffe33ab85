core_sources += files(
  'attention.c',
  'convolution.c',
  'flattened.c',
  'linear.c',
  'module.c',
  'normalization.c',
  'port.c',
  'rearranged.c',
  'recurrent.c',
)
