manifest_sources += files(
  'model.c',
  'pack.c',
  'unpack.c',
  'verify.c',
)
support_sources += files(
  'contents.c',
  'file.c',
  'index-read.c',
)
