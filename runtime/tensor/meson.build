runtime_sources += files(
  'converter.c',
  'dtype.c',
)
support_sources += files(
  'check.c',
  'layout.c',
  'tensor.c',
)
