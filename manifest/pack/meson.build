manifest_sources += files(
  'index-read.c',
  'model.c',
  'pack.c',
  'unpack.c',
  'verify.c',
)
support_sources += files(
  'contents.c',
)
