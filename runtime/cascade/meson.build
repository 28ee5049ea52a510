runtime_sources += files(
  'gather.c',
  'regions.c',
)
