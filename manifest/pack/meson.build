manifest_sources += files(
  'index-read.c',
  'pack.c',
  'unpack.c',
)
