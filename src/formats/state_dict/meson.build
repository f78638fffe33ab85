core_sources += files(
  'find_shards.c',
  'json_cursor.c',
  'quantized.c',
  'roles.c',
  'scales.c',
  'shard_index.c',
  'state_dict.c',
)
