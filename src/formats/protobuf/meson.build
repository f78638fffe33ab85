core_sources += files(
  'message.c',
  'text_lexer.c',
  'text_parser.c',
  'text_printer.c',
  'wire.c',
  'wire_writer.c',
)
