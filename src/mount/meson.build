mount_sources = files(
  'arguments.c',
  'daemon.c',
  'log.c',
  'main.c',
  'mountpoint.c',
  'operations.c',
  'reader_state.c',
  'request.c',
  'workers.c',
)
