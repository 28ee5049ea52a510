support_sources += files(
  'faults.c',
  'parse.c',
  'text.c',
  'value.c',
  'words.c',
)
