support_sources += files(
  'row.c',
)
