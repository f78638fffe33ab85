core_sources += files(
  'array.c',
  'npy_header.c',
  'numpy.c',
  'padded_strings.c',
  'write_npy.c',
  'write_npz.c',
)
