protoc = find_program('protoc-c')

schema_names = ['checkpoint', 'graph', 'object_graph', 'saved_model', 'serving', 'session_bundle', 'tensor']
schema_inputs = []
schema_outputs = []
foreach name : schema_names
  schema_inputs += name + '.proto'
  schema_outputs += [name + '.pb-c.c', name + '.pb-c.h']
endforeach

schemas = custom_target('schemas',
  input: schema_inputs,
  output: schema_outputs,
  command: [protoc, '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@', '@INPUT@'],
)

schema_headers = []
foreach i : range(schema_names.length())
  schema_headers += schemas[2 * i + 1]
endforeach
schema_includes = include_directories('.')
