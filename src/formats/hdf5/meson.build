core_sources += files(
  'chunked.c',
  'filters.c',
  'helper_path.c',
  'helper_process.c',
  'listing.c',
  'superblock.c',
)

hdf5_helper_sources = files(
  'helper/dataset.c',
  'helper/driver.c',
  'helper/main.c',
  'helper/parent.c',
  'helper/types.c',
)

# The ways to the helper, so that an installation can be moved.
hdf5_helper_folder = get_option('libexecdir') / 'smfs'
helper_places = configuration_data()
helper_places.set_quoted('HELPER_FOLDER', get_option('prefix') / hdf5_helper_folder)
foreach name, folder : {'BIN': get_option('bindir'), 'LIB': get_option('libdir')}
  up = '.'
  foreach component : folder.split('/')
    up = up / '..'
  endforeach
  helper_places.set_quoted('HELPER_FROM_' + name, up / hdf5_helper_folder)
endforeach
configure_file(output: 'helper_places.h', configuration: helper_places)
