core_sources += files(
  'compatibility.c',
  'methods.c',
  'request.c',
  'rest.c',
)
