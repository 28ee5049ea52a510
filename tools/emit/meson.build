authoring_sources += files(
  'codegen.c',
  'describe.c',
  'draw.c',
  'expand.c',
  'reprint.c',
  'write.c',
)
