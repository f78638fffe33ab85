core_sources += files(
  'changes.c',
  'copies.c',
  'edit.c',
  'rename.c',
  'replacement.c',
  'substitute.c',
  'ties.c',
)
