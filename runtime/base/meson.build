runtime_sources += files(
  'cpu.c',
  'error.c',
)
support_sources += files(
  'python.c',
  'text.c',
)
