runtime_sources += files(
  'cuts.c',
  'gather.c',
  'regions.c',
)
