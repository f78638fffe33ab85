core_sources += files(
  'elements.c',
  'fingerprint.c',
  'folders.c',
  'locate.c',
  'location.c',
  'no_checkpoint.c',
  'open.c',
  'piece.c',
  'piece_storage.c',
  'piece_strings.c',
  'sniff.c',
  'tensorflow.c',
  'types.c',
  'write_saved_model.c',
)

subdir('check')
subdir('checkpoint')
subdir('graph')
subdir('keras')
subdir('meaning')
subdir('serving')
