core_sources += files(
  'find_shards.c',
  'json_cursor.c',
  'roles.c',
  'shard_index.c',
  'state_dict.c',
)
