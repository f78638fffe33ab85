executable('list_tensors', 'list_tensors.c',
  include_directories: include_directories('../include'),
  link_with: libsmfs,
)
