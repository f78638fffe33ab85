core_sources += files(
  'from_json.c',
  'message.c',
  'text_lexer.c',
  'text_parser.c',
  'text_printer.c',
  'wire.c',
  'wire_writer.c',
)
