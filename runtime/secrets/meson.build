support_sources += files(
  'secrets.c',
)
