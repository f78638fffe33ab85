executable('list_tensors', 'list_tensors.c',
  include_directories: include_directories('../include'),
  link_with: libsmfs,
)

install_data('git-textconv', install_dir: get_option('bindir'), install_mode: 'rwxr-xr-x')
