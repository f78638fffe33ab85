core_sources += files(
  'array.c',
  'npy_header.c',
  'numpy.c',
  'padded_strings.c',
  'pickled_arrays.c',
  'write_npy.c',
  'write_npz.c',
)
