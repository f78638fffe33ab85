core_sources += files(
  'check_graph.c',
  'check_ops.c',
  'check_signatures.c',
  'check_variables.c',
  'name_list.c',
)
