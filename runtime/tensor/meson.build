runtime_sources += files(
  'converter.c',
)
support_sources += files(
  'check.c',
  'layout.c',
  'tensor.c',
)
