command_sources += files(
  'choices.c',
  'classes.c',
  'coco.c',
  'evidence.c',
  'json-file.c',
  'precision.c',
  'samples.c',
  'trace.c',
)
tools_deps += json_parser_dep
