project('smfs', 'c',
  # The public header is the one source of the version.
  version: '.'.join(run_command(
    'sed', '-n', 's/^#define SMFS_VERSION_[A-Z]* //p', 'include/smfs/smfs.h', check: true,
  ).stdout().split()),
  meson_version: '>=0.61',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized', 'optimization=3'],
)

cc = meson.get_compiler('c')
sanitized = get_option('b_sanitize') != 'none'

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DSMFS_VERSION="@0@"'.format(meson.project_version()),
  sanitized ? ['-DSMFS_SANITIZED'] : [],
  get_option('fuzzer') ? ['-fsanitize=fuzzer-no-link'] : [],
  cc.get_supported_arguments(
    '-Wshadow', '-Wvla', '-Wformat=2', '-Wmissing-prototypes', '-Wstrict-prototypes', '-Wundef',
    # Callbacks have fixed parameters, and initialisers leave the rest of a struct zeroed.
    '-Wno-unused-parameter', '-Wno-missing-field-initializers',
    # Statistics must come out the same on every processor, and their loops must vectorise.
    '-ffp-contract=off', '-fopenmp-simd', '-fno-math-errno', '-Wno-pass-failed',
  ),
  language: 'c',
)

if get_option('fuzzer')
  add_project_link_arguments('-fsanitize=fuzzer-no-link', language: 'c')
endif

fuse = dependency('fuse3', version: '>=3.12', required: get_option('mount'))
libraries = [
  dependency('libprotobuf-c'),
  dependency('libisal'),
  dependency('snappy'),
  dependency('jansson', version: '>=2.14'),
  dependency('liblzf'),
  dependency('zlib'),
  dependency('libzstd'),
  dependency('libpcre2-8'),
  dependency('threads'),
  cc.find_library('unistring', has_headers: 'unistr.h'),
  cc.find_library('resolv'), # for base64
  cc.find_library('m'),
]

subdir('proto')
subdir('src')

# The programs are built at the top, as build/smfs and build/smtool.
hdf5_helper = executable('smfs-hdf5', hdf5_helper_sources,
  include_directories: 'src',
  dependencies: dependency('hdf5', language: 'c', version: '>=1.10.5', include_type: 'system'),
  install: true,
  install_dir: hdf5_helper_folder,
)
smtool = executable('smtool', tool_sources,
  dependencies: core,
  link_depends: hdf5_helper,
  install: true,
)
if fuse.found()
  smfs = executable('smfs', mount_sources, dependencies: [core, fuse], install: true)
endif

libsmfs = library('smfs', api_sources,
  dependencies: core,
  gnu_symbol_visibility: 'hidden',
  version: meson.project_version(),
  soversion: '0',
  install: true,
)
install_headers('include/smfs/smfs.h', subdir: 'smfs')
import('pkgconfig').generate(
  name: 'smfs',
  description: 'Reads machine learning models without their frameworks',
  libraries: ['-L${libdir}', '-lsmfs'],
)

subdir('man')
subdir('completion')
subdir('examples')
if not get_option('tests').disabled()
  subdir('tests')
endif
